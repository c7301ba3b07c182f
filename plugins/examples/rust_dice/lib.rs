//! The soft Dice loss. It only calls the host's operations, so it runs on any device and needs no
//! code for its gradient.

mod abi;
mod tensor;

use std::ffi::c_void;
use std::mem::size_of;
use std::ptr::{null, null_mut};

use abi::{Component, Context, Field, Host, Loss, Plugin, Record, Setup, Status};
use tensor::{check, Arg, Result, Tensor};

struct SoftDice {
    smooth: f64,
}

impl SoftDice {
    /// Of maps [B, 1, H, W], summed over the batch. The host divides by the number of samples.
    fn term(&self, logits: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let per_image = |maps: Tensor| maps.apply("sum.dim_IntList", &[Arg::Ints(&[1, 2, 3])]);
        let found = logits.apply("sigmoid", &[])?;
        let shared = per_image(found.apply("mul.Tensor", &[Arg::Tensor(mask)])?)?;
        let both = per_image(found.apply("add.Tensor", &[Arg::Tensor(mask)])?)?;
        shared
            .apply("mul.Tensor", &[Arg::Float(2.0)])?
            .apply("add.Tensor", &[Arg::Float(self.smooth)])?
            .apply(
                "div.Tensor",
                &[Arg::Tensor(&both.apply("add.Tensor", &[Arg::Float(self.smooth)])?)],
            )?
            .apply("rsub.Scalar", &[Arg::Float(1.0)])?
            .apply("sum.dim_IntList", &[Arg::None])
    }

    unsafe fn sum(
        &self,
        context: *mut Context,
        outputs: *const Record,
        batch: *const Record,
        sums: *mut Record,
    ) -> Result<()> {
        let host = (*context).host;
        let mut field = Field {
            struct_size: size_of::<Field>(),
            name: null(),
            tensor: null_mut(),
            role: 0,
            batching: 0,
        };
        if !(host.record.find)(batch, b"mask\0".as_ptr().cast(), &mut field) {
            let message = b"it needs data with masks\0".as_ptr().cast();
            return Err((host.context.fail)(context, abi::BAD_INPUT, message));
        }
        let mask = Tensor::from_field(context, &field);
        let mut index = 0;
        while (host.record.at)(outputs, index, &mut field) {
            let term = self.term(&Tensor::from_field(context, &field), &mask)?;
            let plain = Field { tensor: term.handle, role: 0, batching: 0, ..field };
            check((host.record.set)(context, sums, &plain))?;
            index += 1;
        }
        Ok(())
    }
}

unsafe extern "C" fn create(
    context: *mut Context,
    setup: *const Setup,
    this: *mut *mut c_void,
) -> Status {
    let node = (*context).host.node;
    let smooth = (node.as_float)((node.find)((*setup).options, b"smooth\0".as_ptr().cast()));
    *this = Box::into_raw(Box::new(SoftDice { smooth })).cast();
    abi::OK
}

unsafe extern "C" fn destroy(this: *mut c_void) {
    drop(Box::from_raw(this.cast::<SoftDice>()));
}

unsafe extern "C" fn sum(
    this: *mut c_void,
    context: *mut Context,
    outputs: *const Record,
    batch: *const Record,
    sums: *mut Record,
) -> Status {
    (*this.cast::<SoftDice>()).sum(context, outputs, batch, sums).err().unwrap_or(abi::OK)
}

static SOFT_DICE: Component = Component {
    struct_size: size_of::<Component>(),
    kind: b"loss\0".as_ptr(),
    name: b"soft_dice\0".as_ptr(),
    functions: &Loss { struct_size: size_of::<Loss>(), sum, count: None, measure: None },
    create,
    destroy,
    extension: None,
};

static PLUGIN: Plugin = Plugin {
    struct_size: size_of::<Plugin>(),
    abi_major: 1,
    abi_minor: 0,
    components: &[Some(&SOFT_DICE), None],
};

#[link_section = ".toolkit.manifest"]
static MANIFEST: [u8; include_bytes!("manifest.yaml").len()] = *include_bytes!("manifest.yaml");

#[no_mangle]
pub extern "C" fn tk_plugin_entry(_host: *const Host) -> *const Plugin {
    // The linker drops a section that nothing reads, and #[used] does not stop it in every version.
    unsafe { MANIFEST.as_ptr().read_volatile() };
    &PLUGIN
}
