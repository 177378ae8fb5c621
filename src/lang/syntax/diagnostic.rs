//! Errors that quote and underline the source.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Source, Span};
use crate::base::text::{closest, printable};
use crate::{Error, ErrorKind};

/// How many bytes of a line are quoted on each side of the start of a span.
const CONTEXT: usize = 160;

/// How many characters of a message are kept: it may quote a name of any length.
const MESSAGE_LIMIT: usize = 400;

#[derive(Clone, Debug)]
pub(crate) struct Diagnostic {
    kind: ErrorKind,
    pub message: String,
    /// The first is the fault; the others explain it.
    pub labels: Vec<(Span, String)>,
    pub help: Option<String>,
    /// The name that was probably meant, and where it goes.
    pub meant: Option<Box<(Span, String)>>,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Theory,
            message: message.into(),
            labels: vec![(span, String::new())],
            help: None,
            meant: None,
        }
    }

    pub fn limit(span: Span, message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Limit,
            ..Self::new(span, message)
        }
    }

    /// Writes `label` under the fault.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.labels[0].1 = label.into();
        self
    }

    /// Points at a second place, unless it is marked already.
    pub fn also(mut self, span: Span, label: impl Into<String>) -> Self {
        if self.labels.iter().all(|(known, _)| *known != span) {
            self.labels.push((span, label.into()));
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Offers the candidate closest to `name`, if one is close, in place of any other help.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(name, candidates) {
            Some(meant) => {
                let span = self.labels[0].0;
                self.correct(span, meant)
            }
            None => self,
        }
    }

    /// Offers `meant` for the name at `span`, in place of any other help.
    pub fn correct(mut self, span: Span, meant: &str) -> Self {
        self.meant = Some(Box::new((span, meant.to_owned())));
        self.help(format!("did you mean `{meant}`?"))
    }

    pub fn render(self, sources: &[Source]) -> Error {
        let mut report =
            Group::with_title(Level::ERROR.no_name().primary_title(tidy(&self.message)));

        // Each snippet quotes the surroundings of one label, with any others that fall there.
        let mut pending: Vec<_> = self.labels.iter().collect();
        while let Some(&&(lead, _)) = pending.first() {
            let source = &sources[lead.file];
            let number = source.line_of(lead.start);
            let line = source.line(number);
            let boundary = |at: usize| {
                (0..=at)
                    .rfind(|&at| source.text.is_char_boundary(at))
                    .unwrap_or(0)
            };
            let from = boundary(lead.start.saturating_sub(CONTEXT).max(line.start));
            let to = boundary((lead.start + CONTEXT).min(line.end));

            // Blanks stand for what is cut, so that the column stays right; the renderer trims
            // them.
            let indent = " ".repeat(source.text[line.start..from].chars().count());
            let quoted = |end: usize| indent.clone() + &harmless(&source.text[from..end.min(to)]);
            let mut snippet = Snippet::source(quoted(to) + "\n")
                .path(&source.name)
                .line_start(number);

            let (here, elsewhere): (Vec<&(Span, String)>, _) = pending
                .iter()
                .partition(|(span, _)| span.file == lead.file && (from..=to).contains(&span.start));
            pending = elsewhere;
            for (span, label) in here {
                let kind = if *span == self.labels[0].0 {
                    AnnotationKind::Primary
                } else {
                    AnnotationKind::Context
                };
                let label = Some(tidy(label)).filter(|label| !label.is_empty());
                snippet = snippet.annotation(
                    kind.span(quoted(span.start).len()..quoted(span.end).len())
                        .label(label),
                );
            }
            report = report.element(snippet);
        }

        let error = Error::new(self.kind, Renderer::plain().render(&[report]));
        match self.help {
            Some(help) => error.help(tidy(&help)),
            None => error,
        }
    }
}

/// `text` with one visible character in the place of each that would steer a terminal.
fn harmless(text: &str) -> String {
    let steers = |c: char| c != '\t' && printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8();
    text.chars()
        .map(|c| {
            if steers(c) {
                char::REPLACEMENT_CHARACTER
            } else {
                c
            }
        })
        .collect()
}

fn tidy(message: &str) -> String {
    match message.char_indices().nth(MESSAGE_LIMIT) {
        Some((end, _)) => printable(&message[..end]) + "…",
        None => printable(message),
    }
}
