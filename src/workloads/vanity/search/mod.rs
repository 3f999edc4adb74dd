//! A search from the user's side: its start, its seeds, the results that it keeps, and its end.

mod odds;
mod own_keys;
mod record;
mod request;
mod result_set;
mod resume;
mod run;

pub use record::conclude;
pub use request::{OutputPolicy, SearchRequest};
pub use result_set::select_results;
