//! MNIST, and other data in its four IDX files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};
use ureq::tls::TlsConfig;

use super::{Dataset, Images, hex};
use crate::base::option;
use crate::base::text::printable;
use crate::{Error, ErrorKind, Result, io};

/// A public mirror of MNIST.
pub const MNIST_URL: &str = "https://ossci-datasets.s3.amazonaws.com/mnist";

/// Each file, with the SHA-256 of MNIST's content once unpacked.
const FILES: [(&str, &str); 4] = [
    (
        "train-images-idx3-ubyte",
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    ),
    (
        "train-labels-idx1-ubyte",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    ),
    (
        "t10k-images-idx3-ubyte",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    ),
    (
        "t10k-labels-idx1-ubyte",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
];

/// No file may unpack to more.
const MOST_BYTES: u64 = 1 << 30;

impl Dataset {
    /// Reads a folder of four IDX files named as MNIST's and Fashion-MNIST's are, gzipped or not.
    ///
    /// The last twentieth of the training images is the validation split. A label is its own rank.
    pub fn idx(folder: &Path) -> Result<Self> {
        let read = |images: usize| {
            let pixels = array(folder, FILES[images].0, &[28, 28])?;
            let labels = array(folder, FILES[images + 1].0, &[])?;
            Images::new(28, 1, pixels, labels.into_iter().map(u32::from).collect())
                .map_err(|error| error.at(folder.join(FILES[images].0).display()))
        };
        let all = read(0)?;
        let test = read(2)?;
        let cut = all.count() - all.count() / 20;
        Self::new(all.select(0..cut), all.select(cut..all.count()), test)
            .map_err(|error| error.at(folder.display()))
    }
}

/// Mirrors spell the names differently, and some unpack the files.
fn find(folder: &Path, name: &str) -> Result<PathBuf> {
    let names = [
        name.to_owned(),
        format!("{name}.gz"),
        name.replace("-idx", ".idx"),
    ];
    let mut paths = names.iter().map(|name| folder.join(name));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        let message = format!("{}: there is no {name} or {name}.gz here", folder.display());
        Error::new(ErrorKind::Io, message).help("name the folder that holds MNIST's four files")
    })
}

/// The bytes of an IDX array whose items have the shape `item`.
fn array(folder: &Path, name: &str, item: &[u32]) -> Result<Vec<u8>> {
    let path = find(folder, name)?;
    let mut bytes = std::fs::read(&path)
        .and_then(unpack)
        .map_err(|cause| Error::io(&path, &cause))?;

    // The header has a magic number that tells the rank, and then the length of each axis.
    let words: Vec<u32> = bytes
        .as_chunks()
        .0
        .iter()
        .take(2 + item.len())
        .map(|&word| u32::from_be_bytes(word))
        .collect();
    let fault = |what: String| {
        Error::data(what)
            .at(path.display())
            .help("fetch the file again")
    };
    match words.as_slice() {
        [magic, count, shape @ ..] if *magic == 0x801 + item.len() as u32 && shape == item => {
            let found = bytes.len() - 4 * words.len();
            let expected = u64::from(*count) * u64::from(item.iter().product::<u32>());
            if found as u64 != expected {
                return Err(fault(format!(
                    "its header promises {expected} bytes, but it has {found}"
                )));
            }
            Ok(bytes.split_off(4 * words.len()))
        }
        _ => Err(fault(format!(
            "not an IDX file of {}",
            if item.is_empty() {
                "labels"
            } else {
                "28×28 images"
            }
        ))),
    }
}

fn unpack(bytes: Vec<u8>) -> std::io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut content = Vec::new();
    MultiGzDecoder::new(bytes.as_slice())
        .take(MOST_BYTES)
        .read_to_end(&mut content)?;
    Ok(content)
}

/// Makes `folder` hold MNIST. Each file that is absent or damaged is fetched from under `url`,
/// after a call to `fetching` with its address, and is kept only if its content is MNIST's.
pub fn download_mnist(url: &str, folder: &Path, mut fetching: impl FnMut(&str)) -> Result<()> {
    let timeouts = ureq::Agent::config_builder()
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_global(Some(Duration::from_secs(900)));
    // ureq's default cryptography takes minutes to compile. ring lacks post-quantum secrecy, which
    // public files do not need.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let agent = timeouts.tls_config(tls.build()).build().new_agent();

    for (name, sum) in FILES {
        let path = folder.join(format!("{name}.gz"));
        let genuine =
            |bytes| unpack(bytes).is_ok_and(|content| hex(&Sha256::digest(content)) == sum);
        if std::fs::read(&path).is_ok_and(genuine) {
            continue;
        }

        let url = format!("{}/{name}.gz", url.trim_end_matches('/'));
        let fault = |what: String| {
            Error::new(ErrorKind::Io, format!("{}: {what}", printable(&url))).help(format!(
                "fetch MNIST's four files some other way, and name their folder with {}",
                option("mnist")
            ))
        };
        fetching(&url);
        let answer = agent
            .get(&url)
            .call()
            .and_then(|mut answer| answer.body_mut().with_config().limit(1 << 26).read_to_vec());
        let bytes = answer.map_err(|cause| fault(format!("the download failed ({cause})")))?;
        if !genuine(bytes.clone()) {
            return Err(fault(
                "what came is not MNIST's file: its checksum differs".into(),
            ));
        }

        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder, &cause))?;
        io::write_atomically(&path, |out| out.write_all(&bytes))?;
    }
    Ok(())
}
