"""What people do to items: edit, retry, delete, stop and settle."""
