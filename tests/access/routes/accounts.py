from tests.access.table import ADMIN, ANYONE, FOLDER, PUBLIC, Route, thing

PASSWORD = "a long enough password"


@thing
async def person(world):
    grants = [{"role": "viewer", "folder": FOLDER}]
    return (await world.admin.ok("POST", "/people", {"name": world.new_name(), "grants": grants}))["name"]


@thing
async def setup_token(world):
    return (await world.admin.ok("POST", f"/people/{await world.get('person')}/setup-link"))["token"]


@thing
async def person_with_password(world):
    await world.admin.ok("POST", "/setup", {"token": await world.get("setup_token"), "password": PASSWORD})
    return await world.get("person")


@thing
async def robot(world):
    return (await world.admin.ok("POST", "/robots", {"name": world.new_name(), "folders": [FOLDER]}))["name"]


@thing
async def robot_token_id(world):
    return (await world.admin.ok("GET", f"/accounts/{await world.get('robot')}/tokens"))["items"][0]["id"]


@thing
async def role(world):
    return (await world.admin.ok("POST", "/roles", {"name": world.new_name(), "permissions": []}))["name"]


ROUTES = [
    Route("POST /sessions", PUBLIC, {"name": "{person_with_password}", "password": PASSWORD}),
    Route("POST /setup", PUBLIC, {"token": "{setup_token}", "password": PASSWORD}),
    Route("DELETE /sessions/current", ANYONE),
    Route("GET /me", ANYONE),
    Route("PUT /me/password", ANYONE, {"current_password": "not theirs", "new_password": PASSWORD}, ends_in=422),
    Route("POST /people", ADMIN, {"name": "{new_name}"}),
    Route("GET /people", ADMIN),
    Route("GET /people/{person}", ADMIN),
    Route("PATCH /people/{person}", ADMIN, {"name": "{new_name}"}),
    Route("DELETE /people/{person}", ADMIN),
    Route("POST /people/{person}/setup-link", ADMIN),
    Route("POST /robots", ADMIN, {"name": "{new_name}", "folders": [FOLDER]}),
    Route("GET /robots", ADMIN),
    Route("GET /robots/{robot}", ADMIN),
    Route("PATCH /robots/{robot}", ADMIN, {"strategy": "fair"}),
    Route("DELETE /robots/{robot}", ADMIN),
    Route("POST /roles", ADMIN, {"name": "{new_name}", "permissions": ["work"]}),
    Route("GET /roles", ANYONE),
    Route("PATCH /roles/{role}", ADMIN, {"permissions": ["work"]}),
    Route("DELETE /roles/{role}", ADMIN),
    Route("POST /accounts/{person}/grants", ADMIN, {"role": "operator", "folder": FOLDER}),
    Route("DELETE /accounts/{person}/grants?role=viewer&folder={folder}", ADMIN),
    Route("POST /accounts/{robot}/tokens", ADMIN, {"name": "spare"}),
    Route("GET /accounts/{robot}/tokens", ADMIN),
    Route("DELETE /accounts/{robot}/tokens/{robot_token_id}", ADMIN),
]
