//! Passwords, and the reading of any file that holds a secret.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::store::files;
use crate::{Error, Result};

/// A keystore has under 1 KiB.
const SECRET_FILE_LIMIT: u64 = 64 << 10;

/// A password, wiped when dropped.
pub type Password = Zeroizing<String>;

/// The password in a file. Blanks count, as they do for geth, but few people mean them to.
pub fn read(path: &Path) -> Result<Password> {
    let password = first_line(path)?;
    if password.trim() != *password {
        log::warn!("the password in {} begins or ends with a blank, which counts", path.display());
    }
    Ok(password)
}

/// The first line of a secret file.
pub fn first_line(path: &Path) -> Result<Password> {
    let text = read_secret(path)?;
    Ok(Zeroizing::new(text.split(['\r', '\n']).next().unwrap_or_default().into()))
}

/// The password in Unicode's form NFKC, which ethers puts every password into.
pub fn normalized(password: &str) -> Password {
    Zeroizing::new(password.nfkc().collect())
}

/// Refuses a password with which some wallet could not open the keystore.
pub fn check_new(password: &str) -> Result<()> {
    let refusal = if password.is_empty() {
        "the password is empty; type one, or put it on its file's first line"
    } else if password.trim_end() != password {
        "the password ends with a blank, which cast drops, so cast could not open the key; \
         leave the blank out"
    } else if *normalized(password) != password {
        "the password has a character that ethers replaces (Unicode NFKC), such as a raised digit, \
         a ligature or a separate accent, so ethers could not open the key; choose another"
    } else {
        return Ok(());
    };
    Err(Error::bad_input(refusal))
}

/// Like `files::read_text`, but it wipes the bytes, and refuses any that would change a password.
pub fn read_secret(path: &Path) -> Result<Zeroizing<String>> {
    let refusal = |why| Error::bad_input(format_args!("cannot read {}: {why}", path.display()));
    let bytes =
        Zeroizing::new(files::read_bytes(path, SECRET_FILE_LIMIT)?.ok_or(refusal("no such file"))?);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = Zeroizing::new(text.into_owned());
    if is_malformed { Err(refusal("it is not UTF-8 text; save it as that")) } else { Ok(text) }
}
