//! A hierarchy in JSON: names nested as keys, or nodes that list or refer to their relatives.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};

use super::edge::Edge;
use crate::base::text::printable;
use crate::tasks::import::draft::Draft;
use crate::{Error, Result};

// The keys of a node. Open Images has those with capitals, and AudioSet has `child_ids`.
const NAME: [&str; 4] = ["name", "label", "id", "LabelName"];
const BELOW: [&str; 4] = ["children", "subclasses", "Subcategory", "child_ids"];
const ABOVE: [&str; 5] = [
    "parent",
    "parents",
    "parent_id",
    "parent_ids",
    "supercategory",
];

const FORMS: &str = "nest the labels as in {\"animal\": {\"dog\": {}, \"bird\": [\"owl\"]}}, or \
                     give just a list of nodes, each with a `name` and its `children`";

type Fields = Map<String, Value>;

pub(super) fn read(text: &str, draft: &mut Draft) -> Result<Vec<Edge>> {
    let value: Value = serde_json::from_str(text)
        .map_err(|cause| Error::data(format!("this is not valid JSON: {cause}")).help("mend it"))?;
    if value["graphs"]
        .as_array()
        .is_some_and(|graphs| graphs.iter().any(Value::is_object))
    {
        return Err(Error::data("this is OBO Graphs JSON, which is not read")
            .help("give the ontology's .obo or .owl file, or make one with `robot convert`"));
    }

    let mut reader = Reader {
        draft,
        edges: Vec::new(),
        names_of: FxHashMap::default(),
        ids_of: FxHashMap::default(),
    };
    reader.index(&value);
    reader.labels(&value, None)?;
    Ok(reader.edges)
}

/// A name or an identifier, which may be a whole number.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

/// What an object is called, if it is a node.
fn name_of(fields: &Fields) -> Option<String> {
    NAME.iter().find_map(|key| scalar(fields.get(*key)?))
}

fn id_of(fields: &Fields) -> Option<String> {
    scalar(fields.get("id")?)
}

/// The items of a list, or else the value alone.
fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Refuses a key that may be no label, as those of settings and of wrappers are not.
fn check_key(key: &str, below: &Value) -> Result<()> {
    let key = printable(key);
    if below.is_string() {
        let message =
            format!("it is unclear whether {below} is a child of `{key}`, its parent, or a remark");
        return Err(Error::data(message).help(
            "put children in lists, as in {\"animal\": [\"dog\"]}, or give a table with the \
             header parent,child",
        ));
    }

    let holds_nodes = items(below)
        .iter()
        .filter_map(Value::as_object)
        .any(|fields| name_of(fields).is_some());
    if holds_nodes {
        let message = format!("it is unclear whether `{key}` is a label, or only holds the nodes");
        return Err(Error::data(message).help(FORMS));
    }
    Ok(())
}

struct Reader<'a> {
    draft: &'a mut Draft,
    edges: Vec<Edge>,
    /// By identifier, the names of its nodes; and the other way round.
    names_of: FxHashMap<String, FxHashSet<String>>,
    ids_of: FxHashMap<String, FxHashSet<String>>,
}

impl Reader<'_> {
    /// Notes every node's identifier, since a node may be referred to before it is met.
    fn index(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.index(item)),
            Value::Object(fields) => {
                if let Some((id, name)) = id_of(fields).zip(name_of(fields)) {
                    self.names_of
                        .entry(id.clone())
                        .or_default()
                        .insert(name.clone());
                    self.ids_of.entry(name).or_default().insert(id);
                }
                BELOW
                    .iter()
                    .filter_map(|key| fields.get(*key))
                    .for_each(|below| self.index(below));
            }
            _ => {}
        }
    }

    fn link(&mut self, child: usize, parent: Option<usize>) {
        self.edges
            .extend(parent.map(|parent| Edge { child, parent }));
    }

    fn place(&self, parent: Option<usize>) -> String {
        parent.map_or("at the top".to_owned(), |parent| {
            format!("under `{}`", printable(&self.draft.symbols[parent].name))
        })
    }

    /// Reads whatever stands below `parent`.
    fn labels(&mut self, value: &Value, parent: Option<usize>) -> Result<()> {
        match value {
            Value::Null => Ok(()),
            Value::Array(items) => items.iter().try_for_each(|item| self.labels(item, parent)),
            Value::Object(fields) => match name_of(fields) {
                Some(name) => self.node(&name, fields, parent),
                None => self.keys(fields, parent),
            },
            _ => {
                let child = self.referred_to(value, parent)?;
                self.link(child, parent);
                Ok(())
            }
        }
    }

    /// Reads an object whose keys are labels.
    fn keys(&mut self, fields: &Fields, parent: Option<usize>) -> Result<()> {
        for (name, below) in fields {
            check_key(name, below)?;
            let child = self.draft.symbol(name, name, 1);
            self.link(child, parent);
            self.labels(below, Some(child))?;
        }
        Ok(())
    }

    fn node(&mut self, name: &str, fields: &Fields, parent: Option<usize>) -> Result<()> {
        // Some files number the children of each label afresh. Such a number identifies nothing.
        let id =
            id_of(fields).filter(|id| self.names_of.get(id).is_some_and(|names| names.len() == 1));
        let own = self.draft.symbol(id.as_deref().unwrap_or(name), name, 1);
        self.link(own, parent);

        for (key, value) in fields {
            if BELOW.contains(&key.as_str()) {
                self.labels(value, Some(own))?;
            } else if ABOVE.contains(&key.as_str()) {
                self.parents(value, own)?;
            } else if !NAME.contains(&key.as_str()) && !items(value).iter().all(Value::is_null) {
                self.draft.skip(&format!("key {key}"), name.to_owned());
            }
        }
        Ok(())
    }

    fn parents(&mut self, value: &Value, child: usize) -> Result<()> {
        for reference in items(value) {
            let is_placeholder = reference
                .as_i64()
                .is_some_and(|id| id <= 0 && !self.names_of.contains_key(&id.to_string()));
            if reference.is_null() || reference == "" || is_placeholder {
                continue;
            }
            let parent = self.referred_to(reference, Some(child))?;
            self.link(child, Some(parent).filter(|&parent| parent != child));
        }
        Ok(())
    }

    /// The label that has this identifier or name. `from` is the label that mentions it.
    fn referred_to(&mut self, reference: &Value, from: Option<usize>) -> Result<usize> {
        let key = scalar(reference)
            .filter(|key| reference.is_string() || self.names_of.contains_key(key));
        let Some(key) = key else {
            return Err(Error::data(format!(
                "{} stands {reference}, which is not a label",
                self.place(from)
            ))
            .help(FORMS));
        };

        let nodes: Vec<[&String; 2]> = match (self.names_of.get(&key), self.ids_of.get(&key)) {
            (Some(names), _) => names.iter().map(|name| [&key, name]).collect(),
            (_, Some(ids)) => ids.iter().map(|id| [id, &key]).collect(),
            _ => Vec::new(),
        };
        match nodes[..] {
            [] => Ok(self.draft.symbol(&key, &key, 1)),
            [[id, name]] if self.names_of[id].len() == 1 => Ok(self.draft.symbol(id, name, 1)),
            [[_, name]] => Ok(self.draft.symbol(name, name, 1)),
            _ => Err(Error::data(format!(
                "{} stands {reference}, which fits several nodes",
                self.place(from)
            ))
            .help(r#"give each node an "id" of its own, and refer to it by that"#)),
        }
    }
}
