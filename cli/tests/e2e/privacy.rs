//! Each promise of privacy, as a careful user would try it.

mod credentials;
mod lineage;
mod people;
mod relatives;
