"""Real, unmodified clients behind one set of methods. Each is given a loopback address: their defaults are not."""

import json
import subprocess
from pathlib import Path


class Refused(Exception):
    pass


class Client:
    def close(self):
        pass


class Official(Client):
    """PyPI's uipath-platform. It must never get a client id and secret, which it would send to UiPath."""

    def __init__(self, url, token, folder):
        from uipath.platform import UiPath

        self.queues = UiPath(base_url=f"{url}/org/tenant", secret=token).queues
        self.folder = {"folder_path": folder["path"]}

    def add(self, queue, item):
        from uipath.platform.errors import EnrichedException

        try:
            return self.queues.create_item(item, queue, **self.folder)
        except EnrichedException as error:
            raise Refused(str(error)) from None

    def bulk(self, queue, items):
        from uipath.platform.orchestrator.queues import CommitType

        assert self.queues.create_items(items, queue, CommitType.ALL_OR_NOTHING, **self.folder)["Success"]

    def claim(self, queue):
        try:
            return self.queues.create_transaction_item({}, queue, **self.folder)
        except json.JSONDecodeError:  # How it takes a 204.
            return None

    def progress(self, item, text):
        self.queues.update_progress_of_transaction_item(item["Id"], text, **self.folder)

    def finish(self, item, result):
        self.queues.complete_transaction_item(item["Id"], result, **self.folder)

    def items(self, queue):
        return self.queues.list_items(queue, **self.folder)["value"]


class Generated(Client):
    """PyPI's uipath-orchestrator-rest, which validates each reply."""

    def __init__(self, url, token, folder):
        import uipath_orchestrator_rest as rest

        configuration = rest.Configuration()
        configuration.host, configuration.access_token = f"{url}/org/tenant/orchestrator_", token
        self.rest, self.client, self.folder_id = rest, rest.ApiClient(configuration), folder["id"]

    def call(self, api, method, *arguments, **options):
        from uipath_orchestrator_rest.rest import ApiException

        try:
            function = getattr(getattr(self.rest, api)(self.client), method)
            reply = function(*arguments, x_uipath_organization_unit_id=self.folder_id, **options)
        except ApiException as error:
            raise Refused(str(error)) from None
        return self.client.sanitize_for_serialization(reply)

    def add(self, queue, item):
        return self.call("QueuesApi", "queues_add_queue_item", body={"itemData": {"Name": queue, **item}})

    def bulk(self, queue, items):
        body = {"queueName": queue, "commitType": "AllOrNothing", "queueItems": items}
        self.call("QueuesApi", "queues_bulk_add_queue_items", body=body)

    def claim(self, queue):
        return self.call("QueuesApi", "queues_start_transaction", body={"transactionData": {"Name": queue}}) or None

    def progress(self, item, text):
        self.call("QueueItemsApi", "queue_items_set_transaction_progress_by_id", item["Id"], body={"progress": text})

    def finish(self, item, result):
        self.call("QueuesApi", "queues_set_transaction_result_by_id", item["Id"], body={"transactionResult": result})

    def items(self, queue):
        options = {"filter": f"QueueDefinition/Name eq '{queue}'", "expand": "Robot,ReviewerUser,QueueDefinition"}
        return self.call("QueueItemsApi", "queue_items_get", count=True, **options)["value"]


class Node(Client):
    """npm's uipath-orchestrator, with the legacy login."""

    def __init__(self, url, token, folder):
        login = {"tenancyName": "default", "usernameOrEmailAddress": "robot", "password": token}
        setup = {"options": {"port": int(url.rpartition(":")[2]), **login}, "folder": folder["id"]}
        command = ["node", Path(__file__).with_name("node_client.js"), json.dumps(setup)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def close(self):
        self.process.terminate()
        self.process.communicate()

    def call(self, *call):
        print(json.dumps(call), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["reply"]

    def add(self, queue, item):
        return self.call("postAddQueueItem", {"itemData": {"Name": queue, **item}})

    def bulk(self, queue, items):
        body = {"queueName": queue, "commitType": "AllOrNothing", "queueItems": items}
        assert self.call("post", "/odata/Queues/UiPathODataSvc.BulkAddQueueItems", body)["Success"]

    def claim(self, queue):
        return self.call("postStartTransaction", {"transactionData": {"Name": queue}})

    def progress(self, item, text):
        self.call("postSetTransactionProgress", item["Id"], {"progress": text})

    def finish(self, item, result):
        self.call("postSetTransactionResult", item["Id"], {"transactionResult": result})

    def items(self, queue):
        return self.call("getQueueItems", {"$filter": f"QueueDefinition/Name eq '{queue}'", "$orderby": "Id"})["value"]
