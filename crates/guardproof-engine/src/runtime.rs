//! The threads that a command runs on.
//!
//! Listeners and pipes are watched by worker threads, so that they are heard even while the
//! command's own thread reads a large workspace. HTTP requests are watched by the thread that
//! sends them: to be woken by another costs as much as a request on loopback.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;

use tokio::runtime::{Builder, Handle, Runtime};

thread_local! {
    static OWN: RefCell<Option<Handle>> = const { RefCell::new(None) };
}

/// Runs `command` to its end on this thread.
pub fn block_on<T>(command: impl Future<Output = T>) -> io::Result<T> {
    let (workers, own) = (Runtime::new()?, Builder::new_current_thread().enable_all().build()?);
    OWN.set(Some(own.handle().clone()));
    let outcome = own.block_on(within(workers.handle(), command));
    OWN.set(None);
    Ok(outcome)
}

/// The sockets that `work` opens are watched by this thread.
pub(crate) async fn on_own_thread<T>(work: impl Future<Output = T>) -> T {
    within(&OWN.with_borrow(Clone::clone).unwrap_or_else(Handle::current), work).await
}

async fn within<T>(runtime: &Handle, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        let _entered = runtime.enter();
        work.as_mut().poll(context)
    })
    .await
}
