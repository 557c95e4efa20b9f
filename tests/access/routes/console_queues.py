from tests.access.table import FOLDER, Page

ROUTES = [
    Page("GET /queues", "queues.view", lists="{queue}"),
    Page("GET /new-queue", "queues.create", in_any_folder=True),
    Page("POST /new-queue", "queues.create", form={"name": "{new_name}", "folder": FOLDER}),
    Page("GET /queues/{queue}", "queues.view"),
    Page("GET /queues/{queue}/forecast", "monitoring.view"),
    Page("POST /queues/{queue}/errors/dismiss", "monitoring.edit", form={"through:int": "1"}),
    Page("POST /queues/{queue}/pause", "queues.edit", form={"paused:bool": "true"}),
    Page("GET /queues/{queue}/settings", "queues.view"),
    Page("POST /queues/{queue}/settings", "queues.edit", form={"name": "{new_name}"}),
    Page("GET /queues/{queue}/properties", "queues.view"),
    Page("POST /queues/{queue}/properties/remove", "queues.edit", form={"key": "team"}),
    Page("GET /property-values?key=team", "tags.view", in_any_folder=True),
    Page("GET /queues/{queue}/delete", "queues.delete"),
    Page("POST /queues/{queue}/delete", "queues.delete", form={"name": "{queue}"}),
    Page("POST /queues/{queue}/links", "queues.create", form={"after[]": "{subfolder}"}),
    Page("POST /queues/{queue}/unlink", "queues.delete", form={"folder": "{second_folder}"}),
    Page("GET /link-queues?folder={folder}", "queues.create"),
    Page("POST /link-queues", "queues.create", form={"folder": "{subfolder}", "queues[]": "{queue}"}),
]
