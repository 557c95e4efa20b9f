"""The demo's robots, written as yours would be."""

from relevo.demo import erp
from relevo_client import AsyncItem, BusinessError


async def post_invoice(item: AsyncItem) -> dict[str, str]:
    invoice = item.data
    with item.step("sign in", service="erp", account="payables"):
        await erp.sign_in(item.reference, item.retry_number)
    if invoice["Supplier"] not in erp.SUPPLIERS:
        raise BusinessError("The supplier is not in the ERP", code="unknown_supplier")
    if not invoice.get("CostCentre"):
        raise BusinessError("The cost centre is missing", code="no_cost_centre")
    if invoice["Amount"] > erp.APPROVAL_LIMIT and not invoice.get("ApprovedBy"):
        form = f"Please approve {item.reference}: {invoice['Amount']:,.2f} to {invoice['Supplier']}.\n"
        await item.attach(form.encode(), "approval request.txt")
        raise BusinessError("The amount needs a manager's approval", code="needs_approval")
    item.progress("Posting")
    await item.no_return()
    with item.step("post", service="erp", account="payables"):
        number = await erp.post(item.reference)
    item.log(f"Posted as {number}")
    item.analytics["amount"] = invoice["Amount"]
    return {"erp_number": number}


async def pay_refund(item: AsyncItem) -> dict[str, bool]:
    if item.checkpoint != "paid":
        with item.step("check the order", service="shop"):
            await erp.take_about(1)
        if item.data.get("days_since_delivery", 0) > 30:
            raise BusinessError("The return period is over", code="too_late")
        with item.step("pay", service="bank", account="refunds"):
            await erp.take_about(1.5)
        await item.save_checkpoint("paid")
    with item.step("tell the customer", service="mail_send", account="support"):
        await erp.take_about(0.5)
    return {"paid": True}


# Each scheduled process, by its queue: the steps' names, services and seconds.
PROCESSES: dict[str, list[tuple[str, str | None, float]]] = {
    "billing": [("read the month", "erp", 6), ("price the orders", "database", 9), ("send the bills", "mail_send", 4)],
    "erp-sync": [("fetch orders", "erp", 2), ("fetch stock", "erp", 1.5)],
    "backups": [("dump", "database", 8), ("verify", None, 3)],
    "order-processing": [("reserve stock", "warehouse", 1.5), ("print labels", None, 1)],
    "health-checks": [("probe", None, 0.4)],
    "reports": [("query sales", "erp", 3), ("send the report", "mail_send", 1)],
    "reconciliation": [("fetch statements", "bank", 2), ("match payments", "erp", 4), ("file them", "database", 1)],
    "stock": [("count", "warehouse", 4), ("correct the ERP", "erp", 2)],
}


async def run_process(item: AsyncItem) -> dict[str, int]:
    steps = PROCESSES[item.queue]
    for number, (name, service, seconds) in enumerate(steps, 1):
        item.progress(f"Step {number} of {len(steps)}: {name}")
        with item.step(name, service=service):
            await erp.take_about(seconds)
    return {"steps": len(steps)}
