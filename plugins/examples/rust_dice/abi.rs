//! As much of the C ABI as a loss needs. The host's tables only grow at their ends, so each is
//! declared up to the last member that is used.

use std::ffi::c_void;
use std::os::raw::c_char;

pub type Status = i32;
pub const OK: Status = 0;
pub const BAD_INPUT: Status = 2;

pub const ARG_NONE: i32 = 1;
pub const ARG_FLOAT: i32 = 4;
pub const ARG_TENSOR: i32 = 7;
pub const ARG_INTS: i32 = 8;

pub type Node = c_void;
pub type Operation = c_void;
pub type Record = c_void;
pub type Tensor = c_void;
type Unused = *const c_void;

#[repr(C)]
pub struct Context {
    struct_size: usize,
    pub host: &'static Host,
}

#[repr(C)]
pub struct Host {
    struct_size: usize,
    version: [u32; 2],
    pub context: &'static ContextApi,
    pub tensor: &'static TensorApi,
    pub operation: &'static OperationApi,
    pub record: &'static RecordApi,
    pub node: &'static NodeApi,
}

#[repr(C)]
pub struct ContextApi {
    struct_size: usize,
    pub fail: unsafe extern "C" fn(*mut Context, Status, *const c_char) -> Status,
}

#[repr(C)]
pub struct TensorApi {
    struct_size: usize,
    create_map: [Unused; 2],
    pub retain: unsafe extern "C" fn(*mut Tensor),
    pub release: unsafe extern "C" fn(*mut Tensor),
}

#[repr(C)]
pub struct OperationApi {
    struct_size: usize,
    pub resolve: unsafe extern "C" fn(*mut Context, *const c_char, *mut *const Operation) -> Status,
    pub call: unsafe extern "C" fn(
        context: *mut Context,
        operation: *const Operation,
        arguments: *const Argument,
        argument_count: usize,
        results: *mut *mut Tensor,
        capacity: usize,
        result_count: *mut usize,
    ) -> Status,
}

#[repr(C)]
pub struct RecordApi {
    struct_size: usize,
    create_destroy_size: [Unused; 3],
    pub at: unsafe extern "C" fn(*const Record, usize, *mut Field) -> bool,
    pub find: unsafe extern "C" fn(*const Record, *const c_char, *mut Field) -> bool,
    pub set: unsafe extern "C" fn(*mut Context, *mut Record, *const Field) -> Status,
}

#[repr(C)]
pub struct NodeApi {
    struct_size: usize,
    kind_size_at_key_at: [Unused; 4],
    pub find: unsafe extern "C" fn(*const Node, *const c_char) -> *const Node,
    as_bool_as_int: [Unused; 2],
    pub as_float: unsafe extern "C" fn(*const Node) -> f64,
}

#[repr(C)]
pub struct Setup {
    struct_size: usize,
    pub options: *const Node,
}

// The plugin fills the rest, so they are whole.

#[repr(C)]
pub struct Argument {
    pub kind: i32,
    pub count: u32,
    pub value: Value,
}

#[repr(C)]
pub union Value {
    pub integer: i64,
    pub real: f64,
    pub tensor: *mut Tensor,
    pub integers: *const i64,
}

#[repr(C)]
pub struct Field {
    pub struct_size: usize,
    pub name: *const c_char,
    pub tensor: *mut Tensor,
    pub role: i32,
    pub batching: i32,
}

type Terms = unsafe extern "C" fn(
    this: *mut c_void,
    context: *mut Context,
    outputs: *const Record,
    batch: *const Record,
    terms: *mut Record,
) -> Status;
type Counts = unsafe extern "C" fn(*mut c_void, *mut Context, *const Record, *mut Record) -> Status;

#[repr(C)]
pub struct Loss {
    pub struct_size: usize,
    pub sum: Terms,
    pub count: Option<Counts>,
    pub measure: Option<Terms>,
}

#[repr(C)]
pub struct Component {
    pub struct_size: usize,
    pub kind: *const u8,
    pub name: *const u8,
    pub functions: &'static Loss,
    pub create: unsafe extern "C" fn(*mut Context, *const Setup, *mut *mut c_void) -> Status,
    pub destroy: unsafe extern "C" fn(*mut c_void),
    pub extension: Option<unsafe extern "C" fn(*const c_char) -> *const c_void>,
}

// Its pointers are to constants.
unsafe impl Sync for Component {}

#[repr(C)]
pub struct Plugin {
    pub struct_size: usize,
    pub abi_major: u32,
    pub abi_minor: u32,
    pub components: &'static [Option<&'static Component>; 2],
}
