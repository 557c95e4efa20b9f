// What every page does. Pages ask for behaviour with data- attributes, since the content policy forbids inline script.
import "./controls.js";
import "./live.js";
import "./requests.js";
import "./times.js";
