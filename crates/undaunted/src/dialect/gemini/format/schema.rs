//! Gemini's two kinds of schema: its own, after OpenAPI's, and a part of JSON Schema.

use crate::dialect::conversation::request::Schema;
use crate::dialect::conversation::schema::{Subset, check_depth, write_member};
use crate::dialect::conversation::untranslatable::Result;
use crate::dialect::json::{Json, Out, Text, members, put};

/// What `responseJsonSchema` enforces.
pub(super) const ENFORCED: Subset =
    Subset { knows: |keyword, _| KNOWN.contains(&keyword), closes_objects: false, has_bare_references: true };

#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "$id", "$defs", "$ref", "$anchor", "type", "format", "title", "enum", "items", "prefixItems", "minItems",
    "maxItems", "minimum", "maximum", "anyOf", "oneOf", "properties", "additionalProperties", "required",
];

/// Keywords that JSON Schema spells otherwise.
const RENAMED: [(&str, &str); 3] =
    [("any_of", "anyOf"), ("additional_properties", "additionalProperties"), ("defs", "$defs")];
/// Keywords whose numbers protobuf may write as strings.
const COUNTS: [(&str, &str); 6] = [
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
    ("min_properties", "minProperties"),
    ("max_properties", "maxProperties"),
];

/// The JSON Schema of something that has one of either kind.
pub(super) fn read<'a>(own: Json<'a>, json_schema: Json<'a>, is_strict: bool) -> Result<Schema<'a>> {
    if json_schema.is_present() || !own.is_filled() {
        return Ok(Schema::new(json_schema, is_strict));
    }
    let mut out = Out::default();
    convert(own, 0, &mut out)?;
    Ok(Schema::written(out.0, is_strict))
}

fn convert(schema: Json<'_>, depth: usize, out: &mut Out) -> Result {
    check_depth(depth)?;
    let [kind, nullable] = schema.fields(["type", "nullable"]);
    let kind = kind.name().to_ascii_lowercase();
    // Gemini lists the values of any enum as strings.
    let is_numeric = |value: Json<'_>| matches!(&*kind, "integer" | "number") && value.number().is_some();
    let write_plain = |out: &mut Out| {
        put!(out, {
            |out| {
                for (key, value) in schema.members().filter(|(_, value)| value.is_present()) {
                    let renamed =
                        |names: &[(&str, &'static str)]| names.iter().find(|it| key.is_key(it.0)).map(|it| Text(it.1));
                    match key.0 {
                        "type" if kind == "type_unspecified" => {}
                        "type" => members!(out, "type": kind),
                        "nullable" | "propertyOrdering" | "property_ordering" => {}
                        "format" if value.name() == "enum" => {}
                        "example" => members!(out, "examples": [value]),
                        "ref" => members!(out, "$ref": (Text(&value.name().replacen("#/defs/", "#/$defs/", 1)))),
                        "enum" => members!(out, "enum": [|out| for value in value.items() {
                            if is_numeric(value) { out.put(&value.number()) } else { out.put(&value) }
                        }]),
                        _ if let Some((key, count)) = renamed(&COUNTS).zip(value.count()) => {
                            out.key(key);
                            out.put(&count);
                        }
                        _ => write_member(renamed(&RENAMED).unwrap_or(key), value, out, &mut |inner, out| {
                            convert(inner, depth + 1, out)
                        })?,
                    }
                }
            }
        });
        Ok(())
    };
    if nullable.is_filled() {
        put!(out, {"anyOf": [(|out| write_plain(out)?), {"type": "null"}]});
        return Ok(());
    }
    write_plain(out)
}
