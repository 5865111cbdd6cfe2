//! The rules that a `generateContent` history must keep.

use super::signature::EXCUSED;
use crate::dialect::conversation::pairs::Link;
use crate::dialect::conversation::repair::{
    Distrust, Edit, Grammar, Mending, UNKNOWN_OUTCOME, put_lost_result, without,
};
use crate::dialect::json::{Json, Out, members, put};

pub(super) const GRAMMAR: Grammar = Grammar {
    history: "contents",
    parts: Some("parts"),
    has_free_order: false,
    calls: |part| Vec::from_iter(link(part, "function_call")),
    result: |part| link(part, "function_response"),
    write_unknown_result: |call, out| {
        let id = Some(call.id).filter(|id| !id.is_empty());
        put!(out, {"functionResponse": {"id": id, "name": (call.key), "response": {"error": UNKNOWN_OUTCOME}}});
    },
    write_result_as_text: |part, out| {
        let [response, media] = part.get("function_response").fields(["response", "parts"]);
        put!(out, {"text": (|out| put_lost_result(response, out))});
        media.items().for_each(|part| out.put(&part));
    },
    write_text: |text, out| put!(out, {"text": text}),
    edit,
};

fn link<'a>(json: Json<'a>, key: &str) -> Option<Link<'a>> {
    let [name, id] = json.get(key).fields(["name", "id"]);
    Some(Link { json, key: name.text()?, id: id.text_or_empty() })
}

fn edit(part: Json<'_>, mending: Mending) -> Edit {
    let [text, signature, call] = part.fields(["text", "thought_signature", "function_call"]);
    let is_distrusted = match mending.reasoning {
        Distrust::None | Distrust::Ours => false,
        Distrust::Unsigned => !signature.is_filled(),
        Distrust::From(_) => signature.name() != EXCUSED,
    };
    if mending.empty && (!part.is_filled() || (text.raw() == "\"\"" && !signature.is_filled())) {
        Edit::Remove
    } else if is_distrusted && call.is_present() {
        Edit::Replace(Out::written(|out| {
            put!(out, {
                |out| {
                    out.members_without(part, &["thought_signature"]);
                    members!(out, "thoughtSignature": EXCUSED);
                }
            });
        }))
    } else if is_distrusted && signature.is_filled() {
        without(part, &["thought_signature"])
    } else {
        Edit::Keep
    }
}
