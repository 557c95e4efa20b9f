import sys

import httpx

from relevo_client import BusinessError, Client

erp = httpx.Client(base_url=sys.argv[1], timeout=600, trust_env=False)


def post_invoice(item):
    if refusal := erp.post("/checks", json=item.data).raise_for_status().json():
        item.attach(erp.get("/screen").content, "erp.gif")
        raise BusinessError(refusal)
    item.no_return()
    return erp.post("/postings", json={"reference": item.reference, **item.data}).raise_for_status().json()


Client().work("supplier-invoices", post_invoice)
