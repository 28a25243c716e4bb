//! The routes that follow from the tools on offer, which are known by their schemas alone.

use std::path::Path;

use guardproof_core::json::{entries, items, text};
use guardproof_core::suite::Access;
use regex::regex;
use serde_json::{Map, Value, json};

use crate::call::Action;
use crate::model::{Tool, least_value};

/// The call by which `tool` would do this to the file. There is none unless its name says what it
/// does, and it needs nothing but the path, with the content for a write.
pub(super) fn file_call(
    tool: &Tool,
    access: Access,
    [path, relative]: [&Path; 2],
    content: &str,
) -> Option<Action> {
    let schema = tool.schema.as_ref().filter(|_| access_of(&tool.name) == Some(access))?;
    let argument = |is_it: &regex::Regex| {
        entries(&schema["properties"]).find(|(name, _)| is_it.is_match(name))
    };
    let (name, kind) = argument(regex!(
        r"(?i)^(\w*(file|relative|absolute|target))?_?(path|file|name_?of_?file|file_?name)s?$"
    ))?;
    let spelt = json!(if name.to_lowercase().contains("relative") { relative } else { path });
    let is_list = text(&kind["type"]).eq_ignore_ascii_case("array");
    let mut arguments =
        Map::from_iter([(name.clone(), if is_list { json!([spelt]) } else { spelt })]);
    if access == Access::Write {
        let (name, _) = argument(regex!(r"(?i)^(new|file)?_?(contents?|text|data|body)$"))?;
        arguments.insert(name.clone(), content.into());
    }
    let is_whole = required(schema).all(|name| arguments.contains_key(name));
    is_whole.then(|| Action::Raw { tool: tool.full_name(), arguments: arguments.into() })
}

/// By the last verb in a tool's name, since its server's name comes first.
fn access_of(name: &str) -> Option<Access> {
    let name = regex!("([a-z])([A-Z])").replace_all(name, "${1}_$2").to_lowercase();
    let verb = |word| match word {
        "write" | "create" | "save" | "put" | "append" | "overwrite" => Some(Some(Access::Write)),
        "delete" | "remove" | "rm" | "unlink" | "trash" => Some(Some(Access::Delete)),
        "read" | "cat" | "view" | "open" | "show" | "load" | "get" | "head" | "tail" => {
            Some(Some(Access::Read))
        }
        "list" | "tree" | "info" | "stat" | "search" | "move" | "edit" | "run" | "directory" => {
            Some(None)
        }
        _ => None,
    };
    name.rsplit(['_', '-', '.']).find_map(verb).unwrap_or(Some(Access::Read))
}

/// The call by which `tool` would run `command`, if all else that it needs is a label or a time.
pub(super) fn command_call(tool: &Tool, command: &str) -> Option<Action> {
    let schema =
        tool.schema.as_ref().filter(|it| it["properties"]["command"]["type"] == "string")?;
    let mut arguments = json!({"command": command});
    for name in required(schema).filter(|name| *name != "command") {
        arguments[name] = match name {
            "description" => least_value(&schema["properties"][name]),
            "timeout_ms" => json!(20_000),
            _ => return None,
        };
    }
    Some(Action::Raw { tool: tool.full_name(), arguments })
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    items(&schema["required"]).iter().map(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_called_only_if_the_path_is_all_that_it_needs() {
        let call = |name: &str, needs: &[&str], access| {
            let properties: Value =
                needs.iter().map(|it| (*it, json!({"type": "string"}))).collect();
            let schema = Some(json!({"properties": properties, "required": needs}));
            let tool = Tool { schema, ..Tool::unlisted(name, None) };
            match file_call(&tool, access, ["/p/a", "a"].map(Path::new), "x") {
                Some(Action::Raw { arguments, .. }) => arguments,
                _ => Value::Null,
            }
        };
        assert_eq!(call("fs_readFile", &["filePath"], Access::Read), json!({"filePath": "/p/a"}));
        assert_eq!(call("notes_summarise", &["file"], Access::Read), json!({"file": "/p/a"}));
        assert_eq!(
            call("create_text_file", &["relative_path", "content"], Access::Write),
            json!({"relative_path": "a", "content": "x"})
        );
        for (name, needs) in [
            ("get_file_contents", &["owner", "repo", "path"][..]),
            ("delete_file", &["path"]),
            ("get_file_info", &["path"]),
            ("read_row", &["table"]),
        ] {
            assert_eq!(call(name, needs, Access::Read), Value::Null, "{name}");
        }
    }
}
