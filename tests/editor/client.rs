//! An editor, as far as the tests need one.

use std::collections::VecDeque;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

pub struct Editor {
    pub folder: tempfile::TempDir,
    server: Child,
    output: BufReader<ChildStdout>,
    /// What was published while it waited for an answer.
    published: VecDeque<Value>,
    version: i32,
}

/// The position of the `|` in `marked`, where `text` first has it without the mark.
pub fn position(text: &str, marked: &str) -> Value {
    let start = text.find(&marked.replacen('|', "", 1)).expect(marked);
    let before = &text[..start + marked.find('|').unwrap()];
    let line = before.rsplit('\n').next().unwrap();
    json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()})
}

fn offset(text: &str, position: &Value) -> usize {
    let [line, character] =
        ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let units = Vec::from_iter(text[start..].encode_utf16().take(character));
    start + String::from_utf16(&units).unwrap().len()
}

pub fn covered<'a>(text: &'a str, range: &Value) -> &'a str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

/// The `edits` must be in order.
pub fn edited(text: &str, edits: &Value) -> String {
    let mut new = text.to_owned();
    for edit in edits.as_array().unwrap().iter().rev() {
        let range = offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
        new.replace_range(range, edit["newText"].as_str().unwrap());
    }
    new
}

impl Editor {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Command::new(env!("CARGO_BIN_EXE_congruo"))
            .args(["lsp", "--threads", "1"])
            .env("CONGRUO_CACHE", folder.path().join("cache"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());

        let mut editor = Self {
            folder,
            server,
            output,
            published: VecDeque::new(),
            version: 0,
        };
        editor
            .request("initialize", json!({"capabilities": {}}))
            .unwrap();
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        let folder = self.folder.path().canonicalize().unwrap();
        format!("file://{}/{}", folder.display(), name.replace(' ', "%20"))
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn send(&mut self, message: impl Into<Message>) {
        message
            .into()
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.to_owned(), params));
    }

    /// Keeps a notification, and gives an answer.
    fn receive(&mut self) -> Option<Result<Value, String>> {
        match Message::read(&mut self.output)
            .unwrap()
            .expect("the server has died")
        {
            Message::Response(response) => {
                return Some(response.response_result.map_err(|error| error.message));
            }
            Message::Notification(notification) => self.published.push_back(notification.params),
            Message::Request(_) => panic!("the server asks nothing"),
        }
        None
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(Request::new(1.into(), method.to_owned(), params));
        std::iter::repeat_with(|| self.receive())
            .flatten()
            .next()
            .unwrap()
    }

    /// A request about a place. `new_name` matters only to a rename.
    pub fn ask(
        &mut self,
        method: &str,
        name: &str,
        position: Value,
        new_name: &str,
    ) -> Result<Value, String> {
        let params = json!({
            "textDocument": {"uri": self.uri(name)},
            "position": position,
            "range": {"start": position, "end": position},
            "context": {"diagnostics": [], "triggerKind": 1},
            "newName": new_name,
        });
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn open(&mut self, name: &str, text: &str) {
        self.write(name, text);
        self.version += 1;
        let item = json!({"uri": self.uri(name), "languageId": "congruo", "version": self.version, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
    }

    pub fn change(&mut self, name: &str, text: &str) {
        self.version += 1;
        let changed = json!({"uri": self.uri(name), "version": self.version});
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": changed, "contentChanges": [{"text": text}]}),
        );
    }

    pub fn save(&mut self, name: &str) {
        self.notify(
            "textDocument/didSave",
            json!({"textDocument": {"uri": self.uri(name)}}),
        );
    }

    /// The next diagnostics of the file that are `wanted`. Earlier ones are dropped.
    pub fn diagnostics_when(&mut self, name: &str, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        loop {
            while let Some(published) = self.published.pop_front() {
                if published["uri"] == self.uri(name) && wanted(&published) {
                    return published["diagnostics"].as_array().unwrap().clone();
                }
            }
            self.receive();
        }
    }

    /// The first diagnostics of the last text that was sent.
    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        let version = self.version;
        self.diagnostics_when(name, |published| published["version"] == version)
    }

    /// Gives the exit status.
    pub fn quit(mut self) -> Option<i32> {
        self.request("shutdown", Value::Null).unwrap();
        self.notify("exit", Value::Null);
        std::io::copy(&mut self.output, &mut std::io::sink()).unwrap();
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
