//! Runs the user's shell commands, and ends them with all their children when time is up or the user interrupts.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const POLLING: Duration = Duration::from_millis(3);
const GRACE: Duration = Duration::from_secs(2);
const LINES_OF_A_LOG: usize = 12;

/// Why tuning cannot go on.
pub enum Stop {
    OutOfTime,
    Interrupted,
    Failed(String),
}

impl From<String> for Stop {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

pub struct Shell {
    is_interrupted: Arc<AtomicBool>,
}

pub struct Finished {
    /// Nothing if it has run out of patience.
    pub status: Option<ExitStatus>,
    /// Standard output and standard error.
    pub streams: [Vec<u8>; 2],
    pub time: Duration,
}

impl Finished {
    pub fn has_succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.streams.concat()).into_owned()
    }

    /// Its last lines, and polynest's own errors among the earlier ones.
    pub fn log(&self) -> String {
        let text = self.text();
        let first = text.lines().count().saturating_sub(LINES_OF_A_LOG);
        let shown = text.lines().enumerate().filter(|&(at, line)| at >= first || line.contains("polynest: error: "));
        let status = self.status.map(|status| format!("  ({status})"));
        shown.map(|(_, line)| format!("  {line}")).chain(status).collect::<Vec<_>>().join("\n")
    }
}

impl Shell {
    pub fn new() -> Result<Self, String> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted))
                .map_err(|error| format!("cannot handle interrupts: {error}"))?;
        }
        Ok(Self { is_interrupted })
    }

    pub fn run(
        &self,
        script: &str,
        variables: Vec<(String, String)>,
        patience: Duration,
        deadline: Option<Instant>,
    ) -> Result<Finished, Stop> {
        let failure = |error: io::Error| Stop::Failed(format!("cannot run `{script}`: {error}"));
        // A pipe would make the program wait for its reader.
        let [out, err] = [(); 2].map(|()| tempfile::tempfile().map_err(failure));
        let (files, start) = ([out?, err?], Instant::now());
        let mut command = Command::new("sh");
        command.args(["-c", script]).envs(variables).stdin(Stdio::null()).process_group(0);
        command.stdout(files[0].try_clone().map_err(failure)?).stderr(files[1].try_clone().map_err(failure)?);
        let mut child = command.spawn().map_err(failure)?;
        let status = loop {
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            let is_interrupted = self.is_interrupted.load(Ordering::Relaxed);
            if is_interrupted || is_late || start.elapsed() > patience {
                end(&mut child).map_err(failure)?;
                match (is_interrupted, is_late) {
                    (true, _) => return Err(Stop::Interrupted),
                    (_, true) => return Err(Stop::OutOfTime),
                    _ => break None,
                }
            }
            match child.try_wait().map_err(failure)? {
                Some(status) => break Some(status),
                None => std::thread::sleep(POLLING),
            }
        };
        let (time, [out, err]) = (start.elapsed(), files.map(|file| contents(file).map_err(failure)));
        Ok(Finished { status, streams: [out?, err?], time })
    }
}

/// Asks first, so that a build tool removes its half-written files, and ends the compilers that it has put in other groups.
fn end(child: &mut Child) -> io::Result<()> {
    let (group, start) = (Pid::from_child(child), Instant::now());
    _ = kill_process_group(group, Signal::TERM);
    while child.try_wait()?.is_none() || test_kill_process_group(group).is_ok() {
        if start.elapsed() > GRACE {
            _ = kill_process_group(group, Signal::KILL);
            break;
        }
        std::thread::sleep(POLLING);
    }
    child.wait().map(drop)
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
}
