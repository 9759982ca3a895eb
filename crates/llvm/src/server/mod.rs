//! The helper process: the only code that calls LLVM.

mod bitcode;
mod c_api;
mod hidden;
mod library;
mod llvmlite;
mod no_memory;
mod pipeline;
mod search;
mod session;

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use self::session::Session;
use super::protocol::{self, HEADER_LEN, Reply, Request};

/// Answers requests until the host hangs up.
pub fn serve(mut socket: UnixStream) -> io::Result<()> {
    let mut requests = BufReader::new(socket.try_clone()?);
    let mut session = None;
    loop {
        let mut header = [0; HEADER_LEN];
        requests.read_exact(&mut header)?;
        let (tag, len) = protocol::header(&header).ok_or(io::ErrorKind::InvalidData)?;
        no_memory::prepare(tag);
        let mut fields = Vec::new();
        fields.try_reserve_exact(len).unwrap_or_else(|_| no_memory::reply_and_exit());
        fields.resize(len, 0);
        requests.read_exact(&mut fields)?;
        socket.write_all(&answer(&mut session, &fields).unwrap_or_else(|refusal| refusal).to_frame(tag))?;
        // This overlaps with the host's own work.
        if let Some(session) = &mut session {
            session.clean_up().map_err(io::Error::other)?;
        }
    }
}

fn answer(session: &mut Option<Session>, fields: &[u8]) -> Result<Reply, Reply> {
    let request = Request::from_fields(fields).ok_or_else(|| {
        Reply::Unavailable("jitcore's file was replaced by another version; restart the program".into())
    })?;
    if std::env::set_current_dir(&request.folder).is_err() {
        std::env::set_current_dir("/").ok();
    }
    let session = match session {
        Some(session) => session,
        None => session.insert(Session::new(search::load(&request.choice)?).map_err(Reply::Unavailable)?),
    };
    session.answer(&request)
}
