//! The fields that nearly all records leave alone, in the room of one pointer.

use std::ops::Deref;

pub trait Usual: Clone + PartialEq + 'static {
    const USUAL: &Self;
}

/// Allocates only while the value is not the usual one.
pub struct Rare<T>(Option<Box<T>>);

impl<T: Usual> Rare<T> {
    pub fn new(value: T) -> Self {
        Self((value != *T::USUAL).then(|| Box::new(value)))
    }

    pub fn change<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R {
        let Some(value) = &mut self.0 else {
            let mut value = T::USUAL.clone();
            let result = change(&mut value);
            *self = Self::new(value);
            return result;
        };
        let result = change(value);
        self.0.take_if(|value| **value == *T::USUAL);
        result
    }
}

impl<T: Usual> Deref for Rare<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::USUAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Usual for u8 {
        const USUAL: &Self = &7;
    }

    #[test]
    fn only_an_unusual_value_takes_memory() {
        let mut rare = Rare::new(7_u8);
        for (next, is_allocated) in [(7, false), (8, true), (9, true), (7, false)] {
            rare.change(|value| *value = next);

            assert_eq!((*rare, rare.0.is_some()), (next, is_allocated));
        }
    }
}
