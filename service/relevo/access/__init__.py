"""Who may do what: folders, accounts, roles, tokens and the audit log."""
