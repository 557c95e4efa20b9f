from tests.access.routes.accounts import PASSWORD
from tests.access.routes.alerts import HOOK
from tests.access.table import ADMIN, ANYONE, FOLDER, Page

NAMED = {"name": "{new_name}"}
RULE = NAMED | {"queue": "{queue}", "when": "final_failure", "destinations[]": "{destination}"}
WRONG_PASSWORD = {"current_password": "not theirs", "new_password": PASSWORD}
WATCHER = {"seen_with": "monitoring.view"}

ROUTES = [
    Page("GET /account", ANYONE),
    Page("POST /account/password", ANYONE, form=WRONG_PASSWORD, ends_in=200),
    Page("POST /accounts/{robot}/tokens", ADMIN, form={"name": "spare"}),
    Page("POST /accounts/{robot}/tokens/{robot_token_id}/revoke", ADMIN),
    Page("POST /accounts/{person}/grants", ADMIN, form={"role": "operator", "folder": FOLDER}),
    Page("POST /accounts/{person}/grants/revoke", ADMIN, form={"role": "viewer", "folder": FOLDER}),
    *(Page(f"GET /admin{page}", ADMIN) for page in ("", "/people", "/robots", "/folders", "/roles", "/configuration")),
    Page("POST /admin/people", ADMIN, form=NAMED | {"role": "viewer", "folder": FOLDER}),
    Page("GET /admin/people/{person}", ADMIN),
    Page("POST /admin/people/{person}", ADMIN, form=NAMED),
    Page("POST /admin/people/{person}/link", ADMIN),
    Page("POST /admin/people/{person}/remove", ADMIN),
    Page("POST /admin/robots", ADMIN, form=NAMED),
    Page("GET /admin/robots/{robot}", ADMIN),
    Page("POST /admin/robots/{robot}", ADMIN, form=NAMED),
    Page("POST /admin/robots/{robot}/remove", ADMIN),
    Page("POST /admin/folders", ADMIN, form={"path": "{new_name}"}),
    Page("POST /admin/folders/edit?path={subfolder}", ADMIN, form={"path": "{new_name}"}),
    Page("POST /admin/folders/delete?path={subfolder}", ADMIN),
    Page("POST /admin/roles", ADMIN, form=NAMED),
    Page("POST /admin/roles/{role}", ADMIN, form=NAMED),
    Page("POST /admin/roles/{role}/delete", ADMIN),
    Page("GET /admin/tags", "tags.view", in_any_folder=True),
    Page("POST /admin/tags", "tags.create", form=NAMED | {"kind": "label"}, in_any_folder=True),
    Page("POST /admin/tags/rename?kind=label&name={unused_label}", "tags.edit", form=NAMED, in_any_folder=True),
    Page("POST /admin/tags/delete?kind=label&name={unused_label}", "tags.delete", in_any_folder=True),
    Page("GET /admin/audit", ADMIN),
    Page("GET /admin/audit/export", ADMIN),
    Page("GET /admin/configuration/export", "queues.view", lists="{queue}"),
    Page("POST /admin/configuration", ADMIN, form={"text": "folders:\n  - path: {new_name}"}),
    Page("GET /admin/alerts", "monitoring.view", lists="{alert_rule}"),
    Page("GET /admin/new-alert", "monitoring.create", in_any_folder=True),
    Page("POST /admin/new-alert", "monitoring.create", form=RULE),
    Page("GET /admin/alerts/{alert_rule}", "monitoring.view", **WATCHER),
    Page("POST /admin/alerts/{alert_rule}", "monitoring.edit", form=RULE, **WATCHER),
    Page("POST /admin/alerts/{alert_rule}/test", "monitoring.edit", **WATCHER),
    Page("POST /admin/alerts/{alert_rule}/delete", "monitoring.delete", **WATCHER),
    Page("GET /admin/deliveries", "monitoring.view", lists="{delivered_rule}"),
    Page("POST /admin/deliveries/{delivery}/retry", "monitoring.edit", **WATCHER),
    Page("GET /admin/destinations", "monitoring.view", in_any_folder=True),
    Page("POST /admin/destinations", ADMIN, form=HOOK),
    Page("POST /admin/destinations/{destination}", ADMIN, form=NAMED),
    Page("POST /admin/destinations/{destination}/test", ADMIN),
    Page("POST /admin/destinations/{destination}/delete", ADMIN),
]
