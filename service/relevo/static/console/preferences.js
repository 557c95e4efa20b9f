// Runs before the page is drawn: the chosen theme, the viewer's time zone for the server, and a guard on forms.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
{
  const cookie = `relevo_timezone=${encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone)}`;
  if (!document.cookie.split("; ").includes(cookie)) document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
}
// A form that htmx has not yet taken over must not go out as a plain GET, with what was typed in its address.
addEventListener("submit", (event) => event.target.matches("[hx-post]") && event.preventDefault());
