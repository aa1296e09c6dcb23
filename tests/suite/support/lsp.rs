use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use lsp_types::Url;
use serde_json::{Value, json};

use super::{PATIENCE, Project};

pub struct Lsp {
    pub child: Child,
    root: PathBuf,
    messages: Receiver<Value>,
    /// Everything that the server has sent.
    pub log: Vec<Value>,
    marks: HashMap<String, Vec<Value>>,
    /// What `workspace/configuration` is answered with, by section.
    pub configuration: Value,
    pub capabilities: Value,
    last_id: i64,
}

pub fn at(line: u32, character: u32) -> Value {
    json!({"line": line, "character": character})
}

impl Lsp {
    pub fn start(project: &Project, flags: &[&str]) -> Lsp {
        Lsp::start_with(project, flags, json!({}))
    }

    /// `params` replace those of `initialize`, but for capabilities, which they add to.
    pub fn start_with(project: &Project, flags: &[&str], params: Value) -> Lsp {
        let mut command = project.command(&["lsp"]);
        command.args(flags);
        Lsp::of(command, project, params)
    }

    pub fn of(mut command: Command, project: &Project, mut params: Value) -> Lsp {
        let mut child = command.stderr(Stdio::inherit()).spawn().unwrap();
        let (mut stdout, (sender, messages)) =
            (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut header = String::new();
            while stdout.read_line(&mut header).unwrap() > 0 {
                if header.ends_with("\r\n\r\n") {
                    let mut body = vec![
                        0;
                        header
                            .trim()
                            .strip_prefix("Content-Length: ")
                            .unwrap()
                            .parse()
                            .unwrap()
                    ];
                    let _ = stdout
                        .read_exact(&mut body)
                        .map(|()| sender.send(serde_json::from_slice(&body).unwrap()));
                    header.clear();
                }
            }
        });
        let (root, configuration, capabilities) = (project.root.clone(), json!({}), Value::Null);
        let mut lsp = Lsp {
            child,
            root,
            messages,
            log: Vec::new(),
            marks: HashMap::new(),
            configuration,
            capabilities,
            last_id: 0,
        };
        params["capabilities"]["window"] = json!({"workDoneProgress": true});
        params["capabilities"]["workspace"]["configuration"] = json!(true);
        if params["capabilities"]["experimental"].is_null() {
            params["capabilities"]["experimental"] = json!({"serverStatusNotification": true});
        }
        if params["rootUri"].is_null() {
            params["rootUri"] = json!(Url::from_file_path(&project.cwd).unwrap());
        }
        lsp.capabilities = lsp.request("initialize", params)["result"]["capabilities"].take();
        lsp.notify("initialized", json!({}));
        lsp
    }

    pub fn uri(&self, file: &str) -> String {
        Url::from_file_path(self.root.join(file)).unwrap().into()
    }

    pub fn write(&mut self, body: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    pub fn send(&mut self, method: &str, params: Value) -> i64 {
        self.last_id += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
                .to_string(),
        );
        self.last_id
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Lsp) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            let Ok(message) = self
                .messages
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            else {
                panic!(
                    "it never held; the marks are {:?} and the messages {:?}",
                    self.marks,
                    self.shown()
                );
            };
            let params = &message["params"];
            if message["method"] == "textDocument/publishDiagnostics" {
                self.marks.insert(
                    params["uri"].as_str().unwrap().to_owned(),
                    params["diagnostics"].as_array().unwrap().clone(),
                );
            } else if message["method"].is_string() && !message["id"].is_null() {
                let result = params["items"][0]["section"]
                    .as_str()
                    .map(|section| [&self.configuration[section]]);
                self.write(
                    &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
                );
            }
            self.log.push(message);
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: i64) -> Value {
        let find = move |lsp: &Lsp| {
            lsp.log
                .iter()
                .rfind(|message| message["id"] == id && message["method"].is_null())
                .cloned()
        };
        self.until(|lsp| find(lsp).is_some());
        find(self).unwrap()
    }

    /// Asks again while rust-analyzer says that its content has changed meanwhile.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        loop {
            let id = self.send(method, params.clone());
            let response = self.response(id);
            if response["error"]["code"] != -32801 {
                return response;
            }
        }
    }

    /// Returns once the server has handled all that was sent before.
    pub fn sync(&mut self) {
        self.request("codeAction/resolve", json!({"title": "sync"}));
        self.request("codeAction/resolve", json!({"title": "sync"}));
    }

    pub fn marks(&self, file: &str) -> &[Value] {
        self.marks.get(&self.uri(file)).map_or(&[], Vec::as_slice)
    }

    #[track_caller]
    pub fn wait_for_marks(&mut self, file: &str, count: usize) -> Vec<Value> {
        self.until(|lsp| lsp.marks(file).len() == count);
        self.marks(file).to_vec()
    }

    pub fn sent(&self, method: &str) -> impl Iterator<Item = &Value> {
        self.log
            .iter()
            .filter(move |message| message["method"] == method)
            .map(|message| &message["params"])
    }

    pub fn shown(&self) -> Vec<&str> {
        self.sent("window/showMessage")
            .map(|params| params["message"].as_str().unwrap())
            .collect()
    }

    pub fn checks_done(&self) -> usize {
        let is_ours = |params: &&Value| {
            params["token"]
                .as_str()
                .is_some_and(|token| token.starts_with("cargo-diag"))
        };
        self.sent("$/progress")
            .filter(is_ours)
            .filter(|params| params["value"]["kind"] == "end")
            .count()
    }

    pub fn is_checking(&self) -> bool {
        let is_ours = |params: &&Value| {
            params["token"]
                .as_str()
                .is_some_and(|token| token.starts_with("cargo-diag"))
        };
        self.sent("$/progress")
            .filter(is_ours)
            .last()
            .is_some_and(|params| params["value"]["kind"] != "end")
    }

    #[track_caller]
    pub fn wait_for_analyzer(&mut self) {
        self.until(|lsp| {
            lsp.sent("experimental/serverStatus")
                .last()
                .is_some_and(|status| status["quiescent"] == true)
        });
    }

    pub fn open(&mut self, file: &str, text: &str) {
        self.notify(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": self.uri(file), "languageId": "rust", "version": 0, "text": text}}),
        );
    }

    pub fn edit(&mut self, file: &str, change: Value) {
        self.last_id += 1;
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": {"uri": self.uri(file), "version": self.last_id}, "contentChanges": [change]}),
        );
    }

    pub fn save(&mut self, file: &str, text: &str) {
        self.edit(file, json!({"text": text}));
        std::fs::write(self.root.join(file), text).unwrap();
        self.notify(
            "textDocument/didSave",
            json!({"textDocument": {"uri": self.uri(file)}}),
        );
    }

    pub fn ask(&mut self, method: &str, file: &str, mut params: Value) -> Value {
        params["textDocument"] = json!({"uri": self.uri(file)});
        self.request(&format!("textDocument/{method}"), params)["result"].take()
    }

    pub fn actions(&mut self, file: &str, range: &Value) -> Vec<Value> {
        self.ask(
            "codeAction",
            file,
            json!({"range": range, "context": {"diagnostics": []}}),
        )
        .as_array()
        .unwrap()
        .clone()
    }

    pub fn apply(&mut self, file: &str, action: &Value) {
        for edit in action["edit"]["changes"][self.uri(file)]
            .as_array()
            .unwrap()
            .iter()
            .rev()
        {
            self.edit(
                file,
                json!({"range": edit["range"], "text": edit["newText"]}),
            );
        }
    }
}

impl Drop for Lsp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
