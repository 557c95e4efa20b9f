"""People for tests, with a named token so that no password has to be hashed."""


async def person(service, name, *grants):
    """`grants` are pairs of a role and a folder."""
    grants = [{"role": role, "folder": folder} for role, folder in grants]
    await service.admin.ok("POST", "/people", {"name": name, "grants": grants})
    return service.client((await service.admin.ok("POST", f"/accounts/{name}/tokens", {"name": "test"}))["token"])


async def folders(admin, *paths):
    for path in paths:
        await admin.ok("POST", "/folders", {"path": path})


async def listed(api, path, field="name", **query):
    return [entry[field] for entry in (await api.ok("GET", path, params=query))["items"]]
