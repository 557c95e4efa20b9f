"""Routes for people's and robots' tokens."""

from litestar import delete, get, post
from litestar.params import FromPath, JSONBody

from relevo.access import tokens
from relevo.access.tokens import NewToken, Token, TokenDraft
from relevo.api.door import ApiCall, Paging
from relevo.base.paging import Page


@post("/accounts/{name:str}/tokens")
async def create_token(call: ApiCall, name: FromPath[str], data: JSONBody[TokenDraft]) -> NewToken:
    """A token that acts as the account. It is shown this once."""
    return await tokens.create_token(call.engine, call.caller, name, data)


@get("/accounts/{name:str}/tokens")
async def list_tokens(call: ApiCall, name: FromPath[str], page: Paging) -> Page[Token]:
    return await tokens.list_tokens(call.engine, call.caller, name, page)


@delete("/accounts/{name:str}/tokens/{id:int}")
async def revoke_token(call: ApiCall, name: FromPath[str], id: FromPath[int]) -> None:
    """It stops working at once, on every server."""
    await tokens.revoke_token(call.engine, call.caller, name, id)


ROUTES = [create_token, list_tokens, revoke_token]
