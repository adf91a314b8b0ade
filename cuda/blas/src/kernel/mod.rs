//! The kernels. Each value of [`Kernel`] is one that a driver must build, so whatever costs nothing at run time is a
//! parameter instead.

mod code;
mod elementwise;
mod exchange;
mod factorise;
mod grid;
mod mma;
mod output;
mod panel;
mod parameters;
mod product;
mod reduce;
mod substitute;
mod thin;
mod tiled;
mod triangle;

pub use self::elementwise::{Elementwise, Map, MapParameters};
pub use self::exchange::{Exchange, ExchangeParameters};
pub use self::factorise::{Factorise, FactoriseParameters, Method};
pub use self::grid::{Axis, blocks};
pub use self::mma::Mma;
pub use self::output::{Combine, CombineParameters};
pub(crate) use self::parameters::{Declare, Pack, parameters};
pub use self::product::{Order, ProductParameters};
pub use self::reduce::{Reduce, ReduceParameters, Reduction};
pub use self::substitute::{Substitute, SubstituteParameters};
pub use self::thin::Thin;
pub use self::tiled::{Tile, Tiled};
pub use self::triangle::{Triangle, TriangleParameters};

pub(crate) use self::code::{Code, Value};

/// Writes one family of kernels.
pub trait Generator: Copy {
    type Parameters: Pack;

    /// Tells the kernels of the family apart.
    fn name(self) -> String;

    fn block(self) -> [i64; 3];

    fn write(self, code: &Code);
}

macro_rules! kernels {
    ($($family:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kernel {
            $($family($family)),*
        }

        impl Kernel {
            pub fn name(self) -> String {
                match self {
                    $(Self::$family(kernel) => format!("blas_{}_{}", stringify!($family), kernel.name()).to_lowercase()),*
                }
            }

            pub fn block(self) -> [i64; 3] {
                match self {
                    $(Self::$family(kernel) => kernel.block()),*
                }
            }

            /// A module that has only this kernel.
            pub fn ptx(self) -> String {
                let code = Code::default();
                match self {
                    $(Self::$family(kernel) => kernel.write(&code)),*
                }
                code.finish(&self.name(), self.block())
            }
        }

        $(impl From<$family> for Kernel {
            fn from(kernel: $family) -> Self {
                Self::$family(kernel)
            }
        })*
    };
}

kernels!(Tiled, Mma, Thin, Combine, Substitute, Map, Reduce, Factorise, Exchange, Triangle);
