//! A field of a response that should hold objects, read in the same pass as the document around it.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// One object or a list of them. Another API may use the same name for anything, so no type is an error.
pub(crate) struct Objects<T> {
    items: Vec<T>,
    is_list: bool,
    has_text: bool,
}

impl<T> Objects<T> {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, T> {
        self.items.iter()
    }

    pub(crate) fn is_list(&self) -> bool {
        self.is_list
    }

    /// Whether a string that is not blank stood where an object should.
    pub(crate) fn has_text(&self) -> bool {
        self.has_text
    }
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { items: Vec::new(), is_list: false, has_text: false }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Objects<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut objects = Self::default();
        deserializer.deserialize_any(&mut objects)?;
        Ok(objects)
    }
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for &mut Objects<T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E: Error>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for &mut Objects<T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(|item| self.items.push(item))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.is_list = true;
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.has_text |= !text.trim_start().is_empty();
        Ok(())
    }

    ignore!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
}
