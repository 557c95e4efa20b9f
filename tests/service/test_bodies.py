from litestar._parsers import parse_url_encoded_form_data


async def test_no_body_is_taken_for_an_empty_object(admin):
    assert (await admin.refused(422, "POST", "/queues"))["detail"] == "`name` is required."
    await admin.queue()
    await admin.add()
    item = await admin.claim()
    await admin.fail(item)
    assert (await admin.ok("POST", f"/items/{item['id']}/retry"))["manual_ancestor_id"] == item["id"]


async def test_a_form_is_not_kept_after_its_request(service):
    form = {"name": "admin", "password": "not the password"}
    reply = await service.client(None).post(f"{service.url}/sign-in", data=form, headers={"Relevo-CSRF": "1"})
    assert "password" in reply.text
    assert parse_url_encoded_form_data.cache_info().currsize == 0


async def test_a_bad_query_or_path_is_told_its_mend(admin):
    assert (await admin.refused(422, "GET", "/queues?limit=1001"))["detail"] == "`limit` must be at most 1000."
    assert "/docs" in (await admin.refused(404, "GET", "/queue"))["detail"]
