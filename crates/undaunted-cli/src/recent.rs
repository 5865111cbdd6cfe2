//! A bounded map that forgets what has not been used for longest.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

/// Two generations: use moves an entry to the young one, and when that fills, the old one is forgotten.
pub(crate) struct Recent<V> {
    young: HashMap<Arc<str>, V>,
    old: HashMap<Arc<str>, V>,
    generation_size: usize,
}

impl<V: Clone> Recent<V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), generation_size: capacity / 2 }
    }

    pub(crate) fn get(&mut self, key: &str) -> Option<V> {
        if let Some(value) = self.young.get(key) {
            return Some(value.clone());
        }
        let (key, value) = self.old.remove_entry(key)?;
        self.insert(key, value.clone());
        Some(value)
    }

    pub(crate) fn insert(&mut self, key: Arc<str>, value: V) {
        if self.young.len() >= self.generation_size {
            self.old = mem::take(&mut self.young);
        }
        self.young.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_in_use_outlives_any_number_of_others() {
        let mut recent = Recent::new(10);
        recent.insert("busy".into(), 0);
        for other in 1..1000 {
            recent.insert(other.to_string().into(), other);
            assert_eq!(recent.get("busy"), Some(0));
            assert!(recent.young.len() + recent.old.len() <= 10);
        }
        assert_eq!(recent.get("1"), None);
    }
}
