//! CellML 1.0, 1.1 and 2.0, as [`Equations`](perennial_equations::Equations).
//!
//! ```
//! let model = perennial_cellml::Model::parse(
//!     r#"<model name="decay" xmlns="http://www.cellml.org/cellml/2.0#">
//!       <component name="main">
//!         <variable name="t" units="second"/>
//!         <variable name="x" units="dimensionless" initial_value="3"/>
//!         <math xmlns="http://www.w3.org/1998/Math/MathML">
//!           <apply><eq/>
//!             <apply><diff/><bvar><ci>t</ci></bvar><ci>x</ci></apply>
//!             <apply><minus/><ci>x</ci></apply>
//!           </apply>
//!         </math>
//!       </component>
//!     </model>"#,
//! )?;
//! let step = model.equations.step(0.001)?;
//! assert_eq!(step.variables()[0].name, "main.x");
//! assert_eq!(step.rates([(0.0, &[3.0][..])])?, [[-3.0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod assembly;
mod definitions;
mod error;
mod file;
mod mathml;
mod model;
mod operators;
mod units;
mod xml;

pub use error::Error;
pub use model::{Model, Variable};
pub use xml::{MAX_BYTES, MAX_DEPTH};
