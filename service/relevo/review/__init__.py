"""What people do about items: review, comments, attachments and bulk actions."""
