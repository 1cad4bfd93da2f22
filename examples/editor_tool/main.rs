//! A tool with no game loop. It browses a folder through requests and replies on a loopback socket,
//! as sequential code on `CoroutineRunner`.
//!
//! `cargo run --example editor_tool -- [folder]`

use bevy_ecs::prelude::*;
use bevy_yield::{Subscription, prelude::*};
use std::{
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

async fn browse(co: Co, server: SocketAddr) -> Result<(usize, u64)> {
    let mut connection = Connection::open(co, server).await?;
    let (mut files, mut bytes) = (0, 0);
    let mut to_visit = vec![String::new()];
    while let Some(folder) = to_visit.pop() {
        println!("{folder}/");
        let mut subfolders = Vec::new();
        for line in connection.ask(co, &format!("list {folder}")).await? {
            match line.split_once(' ') {
                Some(("folder", name)) => subfolders.push(format!("{folder}/{name}")),
                Some(("file", name)) => {
                    let reply = connection.ask(co, &format!("size {folder}/{name}")).await?.concat();
                    println!("  {reply:>8}  {name}");
                    (files, bytes) = (files + 1, bytes + reply.parse().unwrap_or(0));
                }
                _ => println!("  {line}"),
            }
        }
        to_visit.extend(subfolders.into_iter().rev());
    }
    Ok((files, bytes))
}

struct Connection {
    socket: TcpStream,
    lines: Subscription<String>,
}

impl Connection {
    async fn open(co: Co, server: SocketAddr) -> Result<Self> {
        let socket = co.background(move || TcpStream::connect(server)).await?;
        let (sender, lines) = co.signal();
        let reader = BufReader::new(socket.try_clone()?);
        thread::spawn(move || reader.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { socket, lines })
    }

    /// Sends a line, and gives the lines of the reply, which an empty one ends.
    async fn ask(&mut self, co: Co, request: &str) -> Result<Vec<String>> {
        self.socket.write_all(format!("{request}\n").as_bytes())?;
        let mut reply = Vec::new();
        loop {
            match co.timeout(5.0, self.lines.next()).await?? {
                line if line.is_empty() => return Ok(reply),
                line => reply.push(line),
            }
        }
    }
}

mod server;

fn main() -> Result<ExitCode> {
    let folder = std::env::args_os()
        .nth(1)
        .map_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/examples").into(), PathBuf::from);
    if !folder.is_dir() {
        eprintln!("`{}` is not a folder", folder.display());
        return Ok(ExitCode::FAILURE);
    }
    let server = server::start(folder)?;

    let mut runner = CoroutineRunner::new();
    // The tool has no logger, so the body's own result is made the coroutine's value.
    let browsing = runner.start(move |co: Co| async move { Ok(browse(co, server).await) });
    let (mut last_tick, mut ticks) = (Instant::now(), 0);
    while !browsing.status().is_over() {
        thread::sleep(Duration::from_millis(1));
        let now = Instant::now();
        runner.tick(now - last_tick);
        (last_tick, ticks) = (now, ticks + 1);
    }
    let (files, bytes) = browsing.take().ok_or("browsing panicked")??;
    println!("{files} files, {bytes} bytes, in {ticks} ticks");
    Ok(ExitCode::SUCCESS)
}
