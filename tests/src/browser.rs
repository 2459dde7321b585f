//! Opens pages in headless browsers. `tests/browser/` does the clicking.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::tools::{installed, output, repository, system};

/// Runs a scenario on `page` in Chromium, and gives what it prints. `words` are its name and arguments.
pub fn drive(page: impl AsRef<[u8]>, words: &[&str]) -> Result<String> {
    let Some(chromium) = system("chromium")? else { return Ok(String::new()) };
    let file = tempfile::Builder::new().suffix(".html").tempfile()?;
    fs::write(&file, page)?;
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", installed("playwright", "")?).arg("-B");
    output(
        command
            .arg(repository("tests/browser/drive.py"))
            .arg(chromium)
            .arg(file.path())
            .args(words),
    )
}

/// The text of each view of `page` in Firefox, or `None` where that is not installed.
pub fn walk_in_firefox(page: &[u8]) -> Result<Option<Vec<String>>> {
    let Some(firefox) = system("firefox-esr")? else { return Ok(None) };
    let folder = tempfile::tempdir()?;
    let (file, walk) =
        (folder.path().join("page.html"), fs::read(repository("tests/browser/walk.js"))?);
    fs::write(&file, [page, b"<script>", &walk, b"</script>"].concat())?;
    fs::write(
        folder.path().join("user.js"),
        r#"user_pref("browser.dom.window.dump.enabled", true);"#,
    )?;
    let mut command = Command::new("timeout");
    command.arg("120").arg(firefox).args(["--headless", "--offline", "--no-remote", "--profile"]);
    command.arg(folder.path()).arg(file).env("HOME", folder.path());
    let mut browser = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let lines = BufReader::new(browser.stdout.take().context("it has no output")?).lines();
    let walked = lines.map_while(Result::ok).take_while(|line| line != "walked").collect();
    output(Command::new("sh").arg("-c").arg(format!("kill {}", browser.id())))?;
    browser.wait()?;
    Ok(Some(walked))
}
