//! Each promise of privacy, as a careful user would try it.

mod credentials;
mod forgetting;
mod lineage;
mod people;
mod relatives;
