// Appended to a report for Firefox: visits each view, and writes its text to standard output.
/* global addEventListener, document, dump, location, setTimeout */
addEventListener("error", (event) => dump(`fault: ${event.message}\n`));
addEventListener("load", async () => {
  const pause = () => new Promise((done) => setTimeout(done, 50));
  for (const view of ["", "findings", "roofline", "callers", "timeline", "never", "kernel&kernel=smooth"]) {
    location.hash = `view=${view}`;
    do await pause();
    while (document.querySelector("main[aria-busy]"));
    dump(`${view}: ${document.querySelector("main").textContent}\n`);
  }
  dump("walked\n");
});
