//! Runs a kernel without the GIL, reporting progress and obeying Ctrl-C.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use whyframe_trees::Watch;

use crate::refusal;

const POLL: Duration = Duration::from_millis(50);
/// Progress is counted in these parts of a row.
const PARTS: f64 = (1 << 20) as f64;
/// Less work than this ends before anyone could wait for it, so it needs no second thread.
const QUICK_WORK: usize = 1 << 22;

/// Releases the GIL for work that may use the pool, which is sized like Polars' own.
///
/// The pool starts on first use, so that a process may import whyframe and then fork.
pub fn detach<R: Send>(py: Python, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    static STARTED: PyOnceLock<bool> = PyOnceLock::new();
    STARTED.get_or_try_init(py, || {
        let threads = py.import("polars")?.call_method0("thread_pool_size")?.extract()?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        Ok::<_, PyErr>(pool.thread_name(|index| format!("whyframe-{index}")).build_global().is_ok())
    })?;
    Ok(py.detach(work))
}

/// `work` is a rough count of steps. `progress` is called with the number of rows newly done.
pub fn run<R: Send, E: ToString + Send>(
    py: Python,
    work: usize,
    progress: Option<Py<PyAny>>,
    kernel: impl FnOnce(Watch) -> Result<R, E> + Send,
) -> PyResult<R> {
    let (done, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let watch = |rows: f64| {
        done.fetch_add((rows * PARTS) as u64, Relaxed);
        !stop.load(Relaxed)
    };
    let poll = |py: Python| {
        py.check_signals()?;
        if let Some(progress) = &progress {
            progress.call1(py, (done.swap(0, Relaxed) as f64 / PARTS,))?;
        }
        Ok::<_, PyErr>(())
    };
    let result = detach(py, || {
        if work < QUICK_WORK {
            return kernel(&watch).map_err(refusal);
        }
        // Only the calling thread can hear signals, so it waits while another does the work.
        std::thread::scope(|scope| {
            let ((sender, receiver), watch) = (channel(), &watch);
            scope.spawn(move || sender.send(kernel(watch)).is_ok());
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result.map_err(refusal),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(poll).inspect_err(|_| stop.store(true, Relaxed))?;
                    }
                    Err(failure) => return Err(refusal(failure)),
                }
            }
        })
    })??;
    poll(py)?;
    Ok(result)
}
