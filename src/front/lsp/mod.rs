//! `congruo lsp`: a language server for theories, on standard input and output.
//!
//! One thread answers the editor. It reads a file again only when no message is waiting, or when a
//! request needs it, so quick typing does not queue up work. Tests and `lint` run beside it.

mod background;
mod completion;
mod definition;
mod diagnostics;
mod documents;
mod hover;
mod positions;
mod rename;
mod uris;

use crossbeam_channel::{Sender, select_biased, unbounded};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification as _, PublishDiagnostics,
};
use lsp_types::request::{
    CodeActionRequest, Completion, GotoDefinition, HoverRequest, Rename, Request as _, Shutdown,
};
use lsp_types::{
    CompletionOptions, OneOf, PublishDiagnosticsParams, ServerCapabilities, TextDocumentSyncKind,
    TextDocumentSyncOptions,
};
use serde::de::DeserializeOwned;

use self::background::Report;
use self::documents::{Document, Documents};
use crate::{Error, ErrorKind, Result};

/// Why a request gets no answer, in words for the author.
type Refusal = String;

/// Runs until the editor ends it. Gives whether it was asked to shut down first.
pub(super) fn serve() -> Result<bool> {
    let broken = |cause: String| {
        Error::new(
            ErrorKind::Io,
            format!("the connection to the editor failed: {cause}"),
        )
        .help("`congruo lsp` is for an editor to start, and speaks the Language Server Protocol")
    };
    let (connection, threads) = Connection::stdio();
    let capabilities = serde_json::to_value(capabilities()).expect("they are plain data");
    connection
        .initialize(capabilities)
        .map_err(|cause| broken(cause.to_string()))?;

    let was_shut_down = run(connection);
    threads.join().map_err(|cause| broken(cause.to_string()))?;
    Ok(was_shut_down)
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions::default()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(true.into()),
        ..Default::default()
    }
}

fn run(Connection { sender, receiver }: Connection) -> bool {
    let (reports, finished) = unbounded();
    let mut server = Server {
        editor: sender,
        reports,
        documents: Documents::default(),
        was_shut_down: false,
    };

    loop {
        if receiver.is_empty() {
            server.refresh();
        }
        select_biased! {
            recv(receiver) -> message => match message {
                Ok(Message::Request(request)) => server.request(request),
                Ok(Message::Notification(notification)) if notification.method != Exit::METHOD => server.notice(notification),
                Ok(Message::Response(_)) => {}
                Ok(Message::Notification(_)) | Err(_) => return server.was_shut_down,
            },
            recv(finished) -> report => server.report(report.expect("the server holds a sender")),
        }
    }
}

struct Server {
    editor: Sender<Message>,
    reports: Sender<Report>,
    documents: Documents,
    was_shut_down: bool,
}

fn parameters<N: lsp_types::notification::Notification>(
    notification: &mut Notification,
) -> Option<N::Params> {
    let is_meant = notification.method == N::METHOD;
    is_meant.then(|| serde_json::from_value(notification.params.take()).ok())?
}

fn answer<P: DeserializeOwned, A: serde::Serialize>(
    request: Request,
    handler: impl FnOnce(P) -> Result<A, Refusal>,
) -> Response {
    match serde_json::from_value(request.params).map(handler) {
        Ok(Ok(answer)) => Response::new_ok(request.id, answer),
        Ok(Err(refusal)) => Response::new_err(request.id, ErrorCode::RequestFailed as i32, refusal),
        Err(cause) => Response::new_err(
            request.id,
            ErrorCode::InvalidParams as i32,
            cause.to_string(),
        ),
    }
}

impl Server {
    /// If the editor has gone, the loop ends as it next listens.
    fn send(&self, message: impl Into<Message>) {
        _ = self.editor.send(message.into());
    }

    fn publish(&self, diagnostics: PublishDiagnosticsParams) {
        self.send(Notification::new(
            PublishDiagnostics::METHOD.to_owned(),
            diagnostics,
        ));
    }

    fn show(&self, document: &Document) {
        let all = diagnostics::of(document);
        self.publish(PublishDiagnosticsParams::new(
            document.uri.clone(),
            all,
            Some(document.version),
        ));
    }

    /// Reads the documents that have changed, and starts on those that were saved.
    fn refresh(&mut self) {
        for uri in self.documents.refresh() {
            self.documents
                .get(&uri)
                .into_iter()
                .for_each(|document| self.show(document));
        }
        self.documents.start_jobs(&self.reports);
    }

    fn request(&mut self, request: Request) {
        self.refresh();
        self.was_shut_down |= request.method == Shutdown::METHOD;
        let documents = &self.documents;

        self.send(match request.method.as_str() {
            Shutdown::METHOD => Response::new_ok(request.id, ()),
            Completion::METHOD => {
                answer(request, |asked| Ok(completion::complete(documents, &asked)))
            }
            HoverRequest::METHOD => answer(request, |asked| Ok(hover::describe(documents, &asked))),
            GotoDefinition::METHOD => {
                answer(request, |asked| definition::locate(documents, &asked))
            }
            Rename::METHOD => answer(request, |asked| rename::edits(documents, &asked)),
            CodeActionRequest::METHOD => {
                answer(request, |asked| Ok(diagnostics::fixes(documents, &asked)))
            }
            other => Response::new_err(
                request.id,
                ErrorCode::MethodNotFound as i32,
                format!("`{other}` is not offered"),
            ),
        });
    }

    /// The protocol has no answer to a notification, so one that is unknown or malformed is dropped.
    fn notice(&mut self, mut notification: Notification) {
        if let Some(opened) = parameters::<DidOpenTextDocument>(&mut notification) {
            self.documents.open(opened.text_document);
        } else if let Some(mut changed) = parameters::<DidChangeTextDocument>(&mut notification) {
            if let Some(last) = changed.content_changes.pop() {
                self.documents.change(&changed.text_document, last.text);
            }
        } else if let Some(saved) = parameters::<DidSaveTextDocument>(&mut notification) {
            self.documents.save(&saved.text_document.uri);
        } else if let Some(closed) = parameters::<DidCloseTextDocument>(&mut notification) {
            self.documents.close(&closed.text_document.uri);
            self.publish(PublishDiagnosticsParams::new(
                closed.text_document.uri,
                Vec::new(),
                None,
            ));
        }
    }

    fn report(&mut self, report: Report) {
        if let Some(uri) = self.documents.add_findings(report) {
            self.documents
                .get(&uri)
                .into_iter()
                .for_each(|document| self.show(document));
        }
    }
}
