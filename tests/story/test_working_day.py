"""One working day, with a real server, browser and robots. Each step builds on those before it."""

from contextlib import AsyncExitStack

from tests.story import clerk, developer, invoices, operations


async def test_one_working_day(day):
    operator = await day.tab_from_link(day.server.log())
    await developer.follows_the_readme(day)
    await developer.applies_a_file(day)
    await developer.writes_a_robot(day)
    await developer.loses_replies(day)
    await developer.kills_a_robot_after_a_checkpoint(day)
    await developer.kills_a_robot_past_the_point_of_no_return(day)
    await developer.points_an_old_script_at_it(day)
    await operations.sets_up_alerts(day)

    ana, ben = await clerk.signs_in(day, "ana"), await clerk.signs_in(day, "ben")
    batch = await clerk.uploads_a_workbook(day, ana)
    await clerk.uploads_the_same_as_csv(day, ben)
    await clerk.hurries_an_invoice(ana)

    day.erp.postings.clear()
    async with AsyncExitStack() as robots:
        day.erp.answer_up_to(30)
        robot = await day.start_robot(robots, "robot-1")
        await day.posted(31)
        assert day.erp.postings[0] == invoices.reference(invoices.URGENT)
        await operations.asks_what_if(day, operator)
        await operations.restarts_postgresql(day)
        await day.posted(32)
        settled = await operations.settles_the_item_of_a_dead_machine(day, operator, robot)
        await operations.sees_what_needs_action(day, operator)

        day.erp.answer_up_to(1100)
        day.erp.is_down = True
        await day.start_robot(robots, "robot-2")
        await operations.sits_out_an_outage(day, operator)
        await day.start_robot(robots, "robot-3")
        await operations.rotates_the_master_key(day)
        await operations.schedules_the_month_end(day, operator)
        await day.posted(1155)
        await day.alerts("batch_done", at_least=1)

        await clerk.clears_the_exceptions(day, ana, ben)
        await clerk.downloads_the_results(day, ana, batch, settled)
    await operations.exports_the_audit(day)

    assert len(day.erp.postings) == len(set(day.erp.postings)) == 1189
    counts = await day.counts()
    assert (counts["new"], counts["in_progress"]) == (0, 0)
    assert len(await day.alerts("outage")) == 2
    assert [error for error in day.browser.errors if "503" not in error] == []  # Open pages met the restart.
