//! Private keys: the only code that holds one.

mod combine;
mod commands;
mod flags;
mod key_dir;
mod key_file;
mod keystore;
mod password;
mod secret;
mod seed;
mod wif;

pub use commands::KeyCommand;
pub use flags::KeyFlags;
pub use key_dir::KeyDir;
pub use key_file::{KeyFile, Role};
pub use keystore::Encryptor;
pub use secret::PrivateKey;
pub use seed::Seed;
