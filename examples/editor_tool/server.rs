//! Answers `list <path>` and `size <path>` for one folder, to one client.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Component, Path, PathBuf},
    thread,
};

pub fn start(root: PathBuf) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || -> io::Result<()> {
        let (mut socket, _) = listener.accept()?;
        for request in BufReader::new(socket.try_clone()?).lines() {
            let lines = answer(&root, &request?).unwrap_or_else(|error| vec![format!("({error})")]);
            let reply: String = lines.into_iter().chain([String::new()]).map(|line| line + "\n").collect();
            socket.write_all(reply.as_bytes())?;
        }
        Ok(())
    });
    Ok(address)
}

fn answer(root: &Path, request: &str) -> io::Result<Vec<String>> {
    let (verb, path) = request.split_once(' ').unwrap_or((request, ""));
    let path = Path::new(path.trim_start_matches('/'));
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other("the path leaves the folder"));
    }
    match verb {
        "size" => Ok(vec![fs::symlink_metadata(root.join(path))?.len().to_string()]),
        "list" => {
            let mut lines = Vec::new();
            for entry in fs::read_dir(root.join(path))? {
                let entry = entry?;
                let kind = if entry.file_type()?.is_dir() { "folder" } else { "file" };
                lines.push(format!(
                    "{kind} {}",
                    entry.file_name().to_string_lossy().replace(['\n', '\r'], "?")
                ));
            }
            lines.sort();
            Ok(lines)
        }
        _ => Err(io::Error::other("unknown request")),
    }
}
