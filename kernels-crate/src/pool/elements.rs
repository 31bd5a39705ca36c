//! The element types of [`Arrays`](super::Arrays), as a tuple.

use bytemuck::Pod;

use super::slot::MAX_ARRAYS;

/// A tuple of one to four [`Pod`] types, none of them empty.
///
#[doc = crate::example::pool!()]
/// fn try_out<E: Elements>(arrays: &mut Arrays<E>, trial: impl Fn(&mut Arrays<E>)) -> bool {
///     let mark = arrays.mark();
///     trial(arrays);
///     arrays.rollback(mark).is_ok()
/// }
/// assert!(try_out(&mut pool.lease(), |arrays| arrays.set(Array::<1>, 0, 7)));
#[doc = crate::example::end!()]
pub trait Elements: sealed::Tuple {}

/// A tuple of [`Elements`] that has an array number `N`.
///
#[doc = crate::example::pool!()]
/// fn head<E: Element<0>>(arrays: &Arrays<E>) -> E::Item {
///     arrays.get(Array::<0>, 0)
/// }
/// assert_eq!(head(&pool.lease()), 0);
#[doc = crate::example::end!()]
pub trait Element<const N: usize>: Elements {
    /// That array's elements.
    type Item: Pod;
}

pub(super) mod sealed {
    use super::MAX_ARRAYS;

    pub trait Tuple: 'static {
        /// The size of an element of each array, and 0 where there is no array.
        const SIZES: [usize; MAX_ARRAYS];
        /// A slice of each.
        type Slices<'a>: Copy + Send + Sync;

        fn bytes<'a>(slices: Self::Slices<'a>) -> [&'a [u8]; MAX_ARRAYS];
    }
}

macro_rules! tuple {
    ($all:tt: $($index:tt $Item:ident),+) => {
        impl<$($Item: Pod + Sync),+> Elements for ($($Item,)+) {}

        impl<$($Item: Pod + Sync),+> sealed::Tuple for ($($Item,)+) {
            const SIZES: [usize; MAX_ARRAYS] = {
                let mut sizes = [0; MAX_ARRAYS];
                $(
                    assert!(size_of::<$Item>() > 0, "an array's elements need a size");
                    sizes[$index] = size_of::<$Item>();
                )+
                sizes
            };
            type Slices<'a> = ($(&'a [$Item],)+);

            fn bytes<'a>(slices: Self::Slices<'a>) -> [&'a [u8]; MAX_ARRAYS] {
                let mut bytes = [&[][..]; MAX_ARRAYS];
                $(bytes[$index] = bytemuck::cast_slice(slices.$index);)+
                bytes
            }
        }

        $(tuple!(@element $all $index $Item);)+
    };
    (@element [$($All:ident)+] $index:tt $Item:ident) => {
        impl<$($All: Pod + Sync),+> Element<$index> for ($($All,)+) {
            type Item = $Item;
        }
    };
}

tuple!([A]: 0 A);
tuple!([A B]: 0 A, 1 B);
tuple!([A B C]: 0 A, 1 B, 2 C);
tuple!([A B C D]: 0 A, 1 B, 2 C, 3 D);
