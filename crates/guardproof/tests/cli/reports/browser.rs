//! Debian's Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Machine, program};

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';

pub struct Browser<'m> {
    machine: &'m Machine,
    driver: Child,
    session: String,
}

impl<'m> Browser<'m> {
    pub fn start(machine: &'m Machine) -> Self {
        let mut command = machine.command(program("chromedriver"));
        let mut driver = command.arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines =
            BufReader::new(driver.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port =
            |line: String| Some(line.split_once("successfully on port ")?.1.replace('.', ""));
        let session = format!("http://127.0.0.1:{}/session", lines.find_map(port).unwrap());
        let mut browser = Self { machine, driver, session };

        // Its sandbox does not start as root. With no name resolved, it reaches nothing outside.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ];
        let wishes = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL" } });
        let started = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let (url, mut curl) = (format!("{}{path}", self.session), self.machine.command("curl"));
        curl.args(["-s", "-m", "120", "-X", method, "--json", &body.to_string(), &url]);
        serde_json::from_slice(&curl.output().unwrap().stdout).unwrap_or_default()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut answer = self.send("POST", path, &body);
        assert!(answer.is_object() && answer["value"]["error"].is_null(), "{body}: {answer}");
        answer["value"].take()
    }

    pub fn open(&self, file: &std::path::Path) {
        self.post("/url", json!({ "url": format!("file://{}", file.display()) }));
    }

    /// The value of a JavaScript expression, in which `all(selector)` lists elements.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        let script =
            format!("const all = it => [...document.querySelectorAll(it)]; return {expression}");
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    pub fn press(&self, keys: impl IntoIterator<Item = char>) {
        let strokes = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = keys.into_iter().flat_map(strokes).collect();
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }),
        );
    }

    pub fn emulate(&self, command: &str, params: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": format!("Emulation.{command}"), "params": params }),
        );
    }

    /// Script errors, and whatever the page's policy had to refuse.
    pub fn complaints(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        self.send("DELETE", "", &json!({}));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
