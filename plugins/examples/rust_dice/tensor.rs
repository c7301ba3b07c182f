//! Tensors that release themselves, and operations on them by ATen's names.

use std::ptr::{null, null_mut};

use crate::abi::{self, Argument, Context, Status, Value};

/// After an `Err`, the message is in the context.
pub type Result<T> = std::result::Result<T, Status>;

pub fn check(status: Status) -> Result<()> {
    if status == abi::OK {
        Ok(())
    } else {
        Err(status)
    }
}

/// An owned handle. Like its context, it must not outlive the callback.
pub struct Tensor {
    context: *mut Context,
    pub handle: *mut abi::Tensor,
}

pub enum Arg<'a> {
    None,
    Float(f64),
    Ints(&'a [i64]),
    Tensor(&'a Tensor),
}

fn argument(arg: &Arg) -> Argument {
    let (kind, count, value) = match *arg {
        Arg::None => (abi::ARG_NONE, 0, Value { integer: 0 }),
        Arg::Float(real) => (abi::ARG_FLOAT, 0, Value { real }),
        Arg::Ints(list) => (abi::ARG_INTS, list.len() as u32, Value { integers: list.as_ptr() }),
        Arg::Tensor(it) => (abi::ARG_TENSOR, 0, Value { tensor: it.handle }),
    };
    Argument { kind, count, value }
}

unsafe fn call(context: *mut Context, name: &str, arguments: &[Argument]) -> Result<Tensor> {
    let api = (*context).host.operation;
    let name = format!("aten::{name}\0");
    let (mut operation, mut handle, mut count) = (null(), null_mut(), 0);
    check((api.resolve)(context, name.as_ptr().cast(), &mut operation))?;
    let (first, length) = (arguments.as_ptr(), arguments.len());
    check((api.call)(context, operation, first, length, &mut handle, 1, &mut count))?;
    Ok(Tensor { context, handle })
}

impl Tensor {
    /// Another reference to a record's tensor.
    pub unsafe fn from_field(context: *mut Context, field: &abi::Field) -> Tensor {
        ((*context).host.tensor.retain)(field.tensor);
        Tensor { context, handle: field.tensor }
    }

    /// `aten::NAME(self, rest...)`; operations.txt gives the arguments.
    pub fn apply(&self, name: &str, rest: &[Arg]) -> Result<Tensor> {
        let arguments: Vec<_> = [Arg::Tensor(self)].iter().chain(rest).map(argument).collect();
        unsafe { call(self.context, name, &arguments) }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        unsafe { ((*self.context).host.tensor.release)(self.handle) }
    }
}
