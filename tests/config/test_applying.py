async def apply(api, text, **query):
    reply = await api.post("/configuration", content=text, params=query)
    assert reply.is_success, reply.text
    return reply.json()


async def test_folders(admin):
    text = "folders:\n- path: A/no\n  description: 08:00\n- path: A\n  description: no\n"
    assert len((await apply(admin, text, dry_run=True))["changes"]) == 2
    assert len((await apply(admin, text))["changes"]) == 2
    assert (await apply(admin, (await admin.get("/configuration")).text))["unchanged"] == 3
