// Runs before the page is drawn: the chosen theme, and the viewer's time zone for the server.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
{
  const cookie = `relevo_timezone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
  if (!document.cookie.split("; ").includes(cookie)) document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
}
