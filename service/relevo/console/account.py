"""The visitor's own account, and anyone's tokens."""

from litestar import Response, get, post
from litestar.params import FromPath

from relevo.access import accounts, sessions, tokens
from relevo.access.sessions import PasswordChange
from relevo.access.tokens import TokenDraft
from relevo.base.documents import convert
from relevo.console.door import SignedIn, done
from relevo.console.examples import site_address
from relevo.console.shown_once import shown_once
from relevo.console.sign_in import address_of, with_session


@get("/account")
async def account_page(visit: SignedIn) -> Response[str]:
    return visit.page(
        "admin/own_account.html",
        account=await accounts.get_me(visit.engine, visit.caller),
        tokens=await tokens.list_tokens(visit.engine, visit.caller, visit.caller.name, visit.paging()),
    )


@post("/account/password")
async def change_password(visit: SignedIn) -> Response[str]:
    change = convert(await visit.form(), PasswordChange)
    session = await sessions.change_password(visit.engine, visit.caller, change, address_of(visit.request))
    return with_session(done("Your password is changed, and you are signed out elsewhere."), visit.request, session)


@post("/accounts/{name:str}/tokens")
async def create_token(visit: SignedIn, name: FromPath[str]) -> Response[str]:
    made = await tokens.create_token(visit.engine, visit.caller, name, convert(await visit.form(), TokenDraft))
    return shown_once(visit, "admin/new_token.html", name=name, token=made.token, url=site_address(visit))


@post("/accounts/{name:str}/tokens/{token_id:int}/revoke")
async def revoke_token(visit: SignedIn, name: FromPath[str], token_id: FromPath[int]) -> Response[str]:
    await tokens.revoke_token(visit.engine, visit.caller, name, token_id)
    return done("The token is revoked.")


ROUTES = [account_page, change_password, create_token, revoke_token]
