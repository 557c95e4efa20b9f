"""When a timing fires. Pure code: no database and no clock."""
