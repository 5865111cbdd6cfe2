//! JSON Schemas, rewritten for a provider that knows only some of their keywords.

use super::untranslatable::{Result, refuse_if};
use crate::dialect::json::{Json, Out, Text, escape_json, members, put};

/// Each level reads its text again, and takes a frame of the stack.
const MAX_DEPTH: usize = 64;

/// Keywords under which there is a schema or a list of them, and keywords that give schemas by name.
const NESTING: &[&str] = &["items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties"];
const NAMING: &[&str] = &["properties", "$defs", "definitions"];

/// The part of JSON Schema that a provider can enforce.
pub(crate) struct Subset {
    /// Whether it knows this keyword with this value. Any other is moved into the description.
    pub(crate) knows: fn(&str, Json<'_>) -> bool,
    /// Every object must say that it has no further properties.
    pub(crate) closes_objects: bool,
    /// A `$ref` must stand alone.
    pub(crate) has_bare_references: bool,
}

/// What [`Subset::write`] found.
#[derive(Debug, Default)]
pub(crate) struct Fit {
    /// Some constraint is now only described.
    pub(crate) is_loosened: bool,
    /// Some object takes properties that it does not name.
    pub(crate) has_open_object: bool,
    pub(crate) has_optional_property: bool,
}

impl Subset {
    pub(crate) fn write(&self, schema: Json<'_>) -> Result<(String, Fit)> {
        let (mut out, mut fit) = (Out::default(), Fit::default());
        self.write_level(schema, 0, &mut fit, &mut out)?;
        Ok((out.0, fit))
    }

    fn write_level(&self, schema: Json<'_>, depth: usize, fit: &mut Fit, out: &mut Out) -> Result {
        check_depth(depth)?;
        let [kind, properties, required, further, reference, description] =
            schema.fields(["type", "properties", "required", "additionalProperties", "$ref", "description"]);
        let is_object = kind.items().any(|kind| kind.name() == "object") || properties.is_present();
        let is_open = is_object && (further.is_filled() || !(properties.is_present() || further.flag() == Some(false)));
        fit.has_open_object |= is_open || further.is_object();
        fit.has_optional_property |= required.items().count() < properties.members().count();

        let mut described = Vec::new();
        out.raw("{");
        for (key, value) in schema.members() {
            let is_beside_reference = self.has_bare_references && reference.is_present() && !key.0.starts_with('$');
            match key.0 {
                "description" | "$schema" | "$comment" => {}
                _ if is_beside_reference => fit.is_loosened |= !matches!(key.0, "title" | "default"),
                "const" if !(self.knows)("const", value) => members!(out, "enum": [(|out| out.raw(value.raw()))]),
                keyword if !(self.knows)(keyword, value) => described.push((key, value)),
                _ => write_member(key, value, out, &mut |inner, out| self.write_level(inner, depth + 1, fit, out))?,
            }
        }
        if self.closes_objects && is_object && !is_open && !further.is_present() {
            members!(out, "additionalProperties": false);
        }
        fit.is_loosened |= described.iter().any(|(key, _)| !matches!(key.0, "default" | "examples" | "title"));
        if !(self.has_bare_references && reference.is_present()) {
            write_description(description.text(), &described, out);
        }
        out.0.push('}');
        Ok(())
    }
}

/// Writes one keyword of a schema, with `inner` for each schema under it.
pub(crate) fn write_member(
    key: Text<'_>,
    value: Json<'_>,
    out: &mut Out,
    inner: &mut dyn FnMut(Json<'_>, &mut Out) -> Result,
) -> Result {
    // `true` and `false` are schemas too.
    let mut write = |schema: Json<'_>, out: &mut Out| {
        if schema.is_object() {
            return inner(schema, out);
        }
        out.raw(schema.raw());
        Ok(())
    };
    out.key(key);
    match (NESTING.contains(&key.0), NAMING.contains(&key.0)) {
        (true, _) if value.is_list() => put!(out, [|out| value.items().try_for_each(|item| write(item, out))?]),
        (true, _) => write(value, out)?,
        (_, true) => put!(out, {
            |out| {
                for (name, schema) in value.members() {
                    out.key(name);
                    write(schema, out)?;
                }
            }
        }),
        _ => out.raw(value.raw()),
    }
    Ok(())
}

pub(crate) fn check_depth(depth: usize) -> Result {
    refuse_if(depth > MAX_DEPTH, "a schema that nests too deeply")
}

/// Writes a schema's description, and in it the keywords that the provider would refuse, for the model to read.
pub(crate) fn write_description(own: Option<Text<'_>>, described: &[(Text<'_>, Json<'_>)], out: &mut Out) {
    if described.is_empty() {
        return members!(out, "description": own);
    }
    let keywords = Out::written(|out| put!(out, { |out| described.iter().for_each(|it| out.member(it.0, it.1)) }));
    members!(out, "description": (|out| out.string(|string| {
        string.extend(own.into_iter().flat_map(|own| [own.0, "\\n\\n"]));
        string.push_str("It must also match this JSON Schema: ");
        escape_json(Json::written(&keywords), string);
    })));
}

/// Writes a tool's schema for a provider that wants a plain object at its top, and says whether that loosened it.
pub(crate) fn write_as_object(schema: Json<'_>, out: &mut Out) -> bool {
    const COMBINING: [&str; 4] = ["oneOf", "anyOf", "allOf", "not"];
    let described = Vec::from_iter(schema.members().filter(|(key, _)| COMBINING.contains(&key.0)));
    let [kind, properties, description] = schema.fields(["type", "properties", "description"]);
    if described.is_empty() && kind.name() == "object" && properties.is_present() {
        out.put(&schema);
    } else {
        put!(out, {"type": "object", "properties": (properties.or(Json::written("{}"))); |out| {
            out.members_without(schema, &[&COMBINING[..], &["type", "properties", "description"]].concat());
            write_description(description.text(), &described, out);
        }});
    }
    !described.is_empty()
}
