from tests.access.routes.accounts import PASSWORD
from tests.access.table import ANYONE, PUBLIC, Page, thing


@thing
async def static_file(world):
    return "console/console.js"


ROUTES = [
    Page("GET /static/{static_file}", PUBLIC),
    Page("HEAD /static/{static_file}", PUBLIC),
    Page("GET /sign-in", PUBLIC),
    Page("POST /sign-in", PUBLIC, form={"name": "{person_with_password}", "password": PASSWORD}),
    Page("POST /sign-out", PUBLIC),
    Page("GET /setup?token={setup_token}", PUBLIC),
    Page("POST /setup", PUBLIC, form={"token": "{setup_token}", "password": PASSWORD}),
    Page("GET /", ANYONE),
]
