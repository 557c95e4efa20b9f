"""A thin client of the Orchestrator door."""

SVC, ODATA = "UiPathODataSvc.", "UiPath.Server.Configuration.OData."


class Door:
    def __init__(self, api, url, folder="Shared"):
        self.api, self.root = api, f"{url}/org/tenant/orchestrator_/odata/"
        self.headers = {"X-UIPATH-FolderPath": folder} if folder else {}

    async def ok(self, method, path, body=None, **options):
        return await self.api.ok(method, self.root + path, body, headers=self.headers, **options)

    async def refused(self, status, method, path, body=None, **options):
        return await self.api.refused(status, method, self.root + path, body, headers=self.headers, **options)

    async def list(self, path="QueueItems", **options):
        return (await self.ok("GET", path, params={f"${name}": value for name, value in options.items()}))["value"]

    async def ids(self, path="QueueItems", **options):
        return [entry["Id"] for entry in await self.list(path, **options)]

    async def queue(self, name="q", **fields):
        return await self.ok("POST", "QueueDefinitions", {"Name": name, **fields})

    async def add(self, name="q", **fields):
        return await self.ok("POST", f"Queues/{SVC}AddQueueItem", {"itemData": {"Name": name, **fields}})

    async def start(self, name="q", **fields):
        return await self.ok("POST", f"Queues/{SVC}StartTransaction", {"transactionData": {"Name": name, **fields}})

    async def finish(self, item, refused=None, **fields):
        call = "POST", f"Queues({item['Id']})/{SVC}SetTransactionResult", {"transactionResult": fields}
        return await (self.refused(refused, *call) if refused else self.ok(*call))

    async def failed(self, name="q"):
        item = await self.start(name, SpecificContent={})
        await self.finish(item, IsSuccessful=False, ProcessingException={"Type": "BusinessException", "Reason": "no"})
        return await self.item(item)

    async def item(self, item):
        return await self.ok("GET", f"QueueItems({item['Id']})")
