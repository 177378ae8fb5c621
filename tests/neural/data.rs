//! MNIST's files, their download, folders of images, and BlockStacks.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use congruo::neural::{BlockStacks, Dataset, download_mnist};

fn mnist() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/mnist");
    if !folder.is_dir() {
        assert!(
            std::env::var_os("CI").is_none(),
            "{} is missing",
            folder.display()
        );
        eprintln!("skipped: {} is missing", folder.display());
    }
    folder.is_dir().then_some(folder)
}

/// Answers so many requests on a local port, and gives its address.
pub fn serve(requests: usize, answer: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(requests).map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let body = answer(&head[0].split(' ').nth(1).unwrap()[1..]);
            let (status, body) =
                body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

/// Images of a noisy bar whose length is the label, from 0 to 3. It lies down, or else stands.
pub fn bars(count: usize, standing: bool) -> (Vec<u8>, Vec<u8>) {
    let hash = |at: usize| {
        (at as u64)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(23)
            .wrapping_mul(0x2545_f491)
            >> 40
    };
    let pixel = |at: usize| {
        let (image, y, x) = (at / 784, at / 28 % 28, at % 28);
        let (along, across) = if standing { (27 - y, x) } else { (x, y) };
        let inside =
            along < 6 * (image % 4 + 1) && across.abs_diff(10 + hash(image) as usize % 8) < 4;
        (hash(at) % 40) as u8 + if inside { 200 } else { 0 }
    };
    (
        (0..count * 784).map(pixel).collect(),
        (0..count).map(|image| (image % 4) as u8).collect(),
    )
}

/// Writes bars as MNIST's four files.
pub fn write_idx(folder: &Path, standing: bool) {
    fs::create_dir_all(folder).unwrap();
    for (name, count) in [("train", 400u32), ("t10k", 40)] {
        let (pixels, labels) = bars(count as usize, standing);
        let file = |header: &[u32], body| {
            [
                header.iter().flat_map(|word| word.to_be_bytes()).collect(),
                body,
            ]
            .concat()
        };
        fs::write(
            folder.join(format!("{name}-images-idx3-ubyte")),
            file(&[0x803, count, 28, 28], pixels),
        )
        .unwrap();
        fs::write(
            folder.join(format!("{name}-labels-idx1-ubyte")),
            file(&[0x801, count], labels),
        )
        .unwrap();
    }
}

#[test]
fn mnist_is_downloaded_once_and_mended_when_damaged() {
    let Some(shared) = mnist() else { return };
    let (url, cache) = (
        serve(5, move |name| fs::read(shared.join(name)).ok()),
        tempfile::tempdir().unwrap(),
    );
    let fetch = || {
        let mut fetched = 0;
        download_mnist(&url, cache.path(), |_| fetched += 1).unwrap();
        fetched
    };
    assert_eq!(fetch(), 4);
    fs::write(cache.path().join("t10k-labels-idx1-ubyte.gz"), "cut short").unwrap();
    assert_eq!(fetch(), 1);
    let data = Dataset::idx(cache.path()).unwrap();
    assert_eq!(
        data.splits().map(|split| split.ranks().len()),
        [57_000, 3000, 10_000]
    );
    assert_eq!(data.splits()[2].ranks()[..5], [7, 2, 1, 0, 4]);
}

#[test]
fn a_wrong_download_is_refused_and_not_kept() {
    let cache = tempfile::tempdir().unwrap();
    for (body, message) in [
        (Some(b"<html>".to_vec()), "checksum differs"),
        (None, "404"),
    ] {
        let error = download_mnist(&serve(1, move |_| body.clone()), cache.path(), |_| {})
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(message) && error.contains("--mnist"),
            "{error}"
        );
    }
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
}

#[test]
fn broken_idx_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = || Dataset::idx(folder.path()).unwrap_err().to_string();
    assert!(error().contains("no train-images-idx3-ubyte"));
    write_idx(folder.path(), false);
    let labels = folder.path().join("t10k-labels-idx1-ubyte");
    for (bytes, message) in [
        (
            &[0, 0, 8, 1, 255, 255, 255, 255, 1][..],
            "promises 4294967295 bytes, but it has 1",
        ),
        (&[0, 0, 8, 1, 0, 0, 0, 1, 1], "are not 1 images"),
        (&[0, 0], "t10k-labels-idx1-ubyte: not an IDX file of labels"),
    ] {
        fs::write(&labels, bytes).unwrap();
        assert!(error().contains(message), "{}", error());
    }
}

fn stacks(count: usize, seed: u64) -> BlockStacks {
    let mut stacks = BlockStacks::default();
    (stacks.count, stacks.seed) = (count, seed);
    stacks
}

#[test]
fn blockstacks_follow_their_seed_and_show_their_rank() {
    let data = stacks(160, 0).dataset(64).unwrap();
    assert_eq!(
        data.splits().map(|split| split.ranks().len()),
        [120, 20, 20]
    );
    assert_eq!(data.splits(), stacks(160, 0).dataset(64).unwrap().splits());
    assert_ne!(data.splits(), stacks(160, 1).dataset(64).unwrap().splits());
    let images = data.splits()[0];
    for (image, &rank) in images.ranks().iter().enumerate() {
        let red = |pixel: &[u8]| pixel[0] / 3 > pixel[1].max(pixel[2]);
        let rows: Vec<_> = images
            .pixels(image)
            .chunks(3)
            .enumerate()
            .filter(|(_, p)| red(p))
            .map(|(at, _)| at / 64)
            .collect();
        // A cube is 4.4 rows high, and where its stack stands moves it by up to 6.
        let row = rows.iter().sum::<usize>() as f64 / rows.len() as f64;
        assert!(
            rows.len() >= 4 && (row - (51.0 - 4.4 * f64::from(rank))).abs() < 7.5,
            "rank {rank} at row {row}"
        );
    }
}

#[test]
fn written_blockstacks_read_back_as_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    stacks(64, 0).write(folder.path()).unwrap();
    let (read, made) = (
        Dataset::folder(folder.path(), 64).unwrap(),
        stacks(64, 0).dataset(64).unwrap(),
    );
    let (read, made) = (read.splits()[2], made.splits()[2]);
    let difference: u32 = read
        .pixels(3)
        .iter()
        .zip(made.pixels(3))
        .map(|(a, b)| u32::from(a.abs_diff(*b)))
        .sum();
    assert!(difference < 64 * 64 * 3);
    assert!(
        read.ranks()
            .iter()
            .zip(made.ranks())
            .all(|(read, made)| read == made || *made > 6)
    );

    let table = folder.path().join("labels.csv");
    let text = fs::read_to_string(&table).unwrap();
    let rows: Vec<Vec<_>> = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect())
        .collect();
    assert!(
        rows.iter()
            .all(|row| row[6].split(' ').position(|colour| colour == "red") == row[1].parse().ok())
    );

    // As a spreadsheet would save it, with labels far apart and no splits.
    let lines: String = rows
        .iter()
        .zip(0..)
        .map(|(row, at)| format!("{}.5, {}\r\n", at % 2 * 10, row[0]))
        .collect();
    fs::write(&table, format!("\u{feff}Label,File\r\n{lines}")).unwrap();
    let data = Dataset::folder(folder.path(), 28).unwrap();
    assert_eq!(data.splits().map(|split| split.ranks().len()), [48, 8, 8]);
    assert_eq!(
        (
            data.splits()[0].channels(),
            data.splits()[0].ranks().iter().max()
        ),
        (1, Some(&1))
    );

    for (text, message) in [
        ("name,age\n", "`file` and `label`"),
        ("file,label\n", "neighbouring labels"),
        ("file,label\na.png,tall\n", "line 2: `tall` is not a number"),
        (
            "file,label\na.png,1\na.png,2\n",
            "line 3: `a.png` is listed twice",
        ),
        ("file,label,split\na.png,1,dev\n", "`dev` is not a split"),
        ("file,label\nabsent.png,1\n", "absent.png"),
        ("file,label\nlabels.csv,1\n", "PNG or JPEG"),
    ] {
        fs::write(&table, text).unwrap();
        let error = Dataset::folder(folder.path(), 28).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
