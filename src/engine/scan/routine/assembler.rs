//! Encodes the few instructions of x86-64 that a routine has. Vectors are of 512 bits. The formats
//! are in volume 2 of Intel's Software Developer's Manual.

/// A general register, by its number.
#[derive(Clone, Copy)]
pub(super) enum General {
    Rax = 0,
    Rcx = 1,
    Rdx = 2,
    Rsi = 6,
    Rdi = 7,
    R8 = 8,
    R9 = 9,
}

/// One of the 32 vector registers.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub u8);

/// One of the mask registers 1 to 7.
#[derive(Clone, Copy)]
pub(super) struct Mask(pub u8);

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub base: General,
    /// One of the first eight registers.
    pub index: Option<General>,
    pub offset: usize,
}

impl General {
    pub fn plus(self, offset: usize) -> Address {
        Address {
            base: self,
            index: None,
            offset,
        }
    }

    /// The fourth bit of its number, which goes in a prefix.
    fn high(self) -> u8 {
        self as u8 >> 3
    }

    fn low(self) -> u8 {
        self as u8 & 7
    }
}

/// What becomes of `a`, given the operands `b` and `c`.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    /// b + c
    Plus,
    /// b − c
    Minus,
    /// b·c
    Times,
    /// The smaller of b and c.
    Least,
    /// b·a + c
    ScaleAndAdd,
    /// b·c + a
    AddProduct,
    /// a − b·c
    SubtractProduct,
    /// The larger of b and c, as whole numbers without a sign.
    MostBits,
}

/// An opcode, after the number of its map.
type Opcode = [u8; 2];

const LOAD: Opcode = [1, 0x10];
const STORE: Opcode = [1, 0x11];
/// The prefix REX, and its bit for an operand of 64 bits.
const REX: u8 = 0x40;
const WIDE: u8 = 0x08;
/// In ModR/M, that both operands are registers.
const DIRECT: u8 = 0xc0;
/// These also stand for no register.
const NO_VECTOR: Vector = Vector(0);
const NO_MASK: Mask = Mask(0);

pub(super) struct Assembler {
    pub bytes: Vec<u8>,
    is_double: bool,
}

impl Assembler {
    /// `is_double` says whether lanes have eight bytes, or four.
    pub fn new(is_double: bool) -> Self {
        Self {
            bytes: Vec::new(),
            is_double,
        }
    }

    pub fn compute(&mut self, operation: Arithmetic, a: Vector, b: Vector, c: Vector) {
        let opcode = match operation {
            Arithmetic::Plus => [1, 0x58],
            Arithmetic::Minus => [1, 0x5c],
            Arithmetic::Times => [1, 0x59],
            Arithmetic::Least => [1, 0x5d],
            Arithmetic::ScaleAndAdd => [2, 0xa8],
            Arithmetic::AddProduct => [2, 0xb8],
            Arithmetic::SubtractProduct => [2, 0xbc],
            Arithmetic::MostBits => [2, 0x3f],
        };
        self.on_vectors(opcode, [a, b, c], NO_MASK);
    }

    pub fn copy(&mut self, to: Vector, from: Vector) {
        self.on_vectors(LOAD, [to, NO_VECTOR, from], NO_MASK);
    }

    pub fn select(&mut self, to: Vector, mask: Mask, then: Vector, otherwise: Vector) {
        self.on_vectors([2, 0x65], [to, otherwise, then], mask);
    }

    /// Sets the lanes in which `b` is not less than `c`.
    pub fn compare(&mut self, to: Mask, b: Vector, c: Vector) {
        const NOT_LESS: u8 = 5;
        self.on_vectors([1, 0xc2], [Vector(to.0), b, c], NO_MASK);
        self.bytes.push(NOT_LESS);
    }

    pub fn load(&mut self, to: Vector, from: Address) {
        self.on_memory(LOAD, to, from);
    }

    pub fn store(&mut self, to: Address, from: Vector) {
        self.on_memory(STORE, from, to);
    }

    /// A mask in memory has a bit for each lane.
    pub fn load_mask(&mut self, to: Mask, from: Address) {
        self.move_mask(0x90, to, from);
    }

    pub fn store_mask(&mut self, to: Address, from: Mask) {
        self.move_mask(0x91, from, to);
    }

    pub fn load_pointer(&mut self, to: General, from: Address) {
        let prefix = REX | WIDE | to.high() << 2 | from.base.high();
        self.bytes.extend([prefix, 0x8b]);
        self.address(to.low(), from);
    }

    pub fn prefetch(&mut self, address: Address) {
        const FIRST_CACHE: u8 = 1;
        self.bytes.extend([REX | address.base.high(), 0x0f, 0x18]);
        self.address(FIRST_CACHE, address);
    }

    pub fn add(&mut self, to: General, amount: usize) {
        self.with_constant(0x81, to, amount);
    }

    /// Jumps back to the byte `start`, unless `number` is a multiple of a power of two.
    pub fn repeat_until_multiple(&mut self, start: usize, number: General, power: usize) {
        self.with_constant(0xf7, number, power - 1);
        self.jump_unless_zero(start);
    }

    pub fn repeat_until_equal(&mut self, start: usize, a: General, b: General) {
        let prefix = REX | WIDE | a.high() << 2 | b.high();
        self.bytes
            .extend([prefix, 0x39, DIRECT | a.low() << 3 | b.low()]);
        self.jump_unless_zero(start);
    }

    pub fn ret(&mut self) {
        self.bytes.push(0xc3);
    }

    fn jump_unless_zero(&mut self, target: usize) {
        self.bytes.extend([0x0f, 0x85]);
        let distance = target as i32 - (self.bytes.len() + size_of::<i32>()) as i32;
        self.bytes.extend(distance.to_le_bytes());
    }

    fn with_constant(&mut self, opcode: u8, register: General, constant: usize) {
        self.bytes.extend([
            REX | WIDE | register.high(),
            opcode,
            DIRECT | register.low(),
        ]);
        self.constant(constant);
    }

    /// The prefix is VEX, in three bytes.
    fn move_mask(&mut self, opcode: u8, mask: Mask, address: Address) {
        let registers = 0b11 << 6 | (1 - address.base.high()) << 5 | 1;
        let width = 0b1111 << 3 | u8::from(self.is_double);
        self.bytes.extend([0xc4, registers, width, opcode]);
        self.address(mask.0, address);
    }

    fn on_vectors(&mut self, opcode: Opcode, [a, b, c]: [Vector; 3], mask: Mask) {
        self.evex(opcode, [a.0, b.0, c.0], mask);
        self.bytes.push(DIRECT | (a.0 & 7) << 3 | c.0 & 7);
    }

    fn on_memory(&mut self, opcode: Opcode, register: Vector, address: Address) {
        self.evex(
            opcode,
            [register.0, NO_VECTOR.0, address.base as u8],
            NO_MASK,
        );
        self.address(register.0, address);
    }

    /// The prefix holds all of the register `b`, and the high bits of `a` and `c`, each inverted.
    fn evex(&mut self, [map, opcode]: Opcode, [a, b, c]: [u8; 3], mask: Mask) {
        const BITS_512: u8 = 0b10 << 5;
        let not = |register: u8, bit: u8| !register >> bit & 1;
        // The first map tells the precisions apart by a legacy prefix, which the second always has.
        let legacy = u8::from(self.is_double || map == 2);
        self.bytes.extend([
            0x62,
            not(a, 3) << 7 | not(c, 4) << 6 | not(c, 3) << 5 | not(a, 4) << 4 | map,
            u8::from(self.is_double) << 7 | (!b & 15) << 3 | 0b100 | legacy,
            BITS_512 | not(b, 4) << 3 | mask.0,
            opcode,
        ]);
    }

    /// The bytes ModR/M and SIB, and an offset of 32 bits.
    fn address(&mut self, register: u8, address: Address) {
        const WITH_SIB_AND_OFFSET: u8 = 0x84;
        const NO_INDEX: u8 = 4;
        let index = address.index.map_or(NO_INDEX, General::low);
        self.bytes.push(WITH_SIB_AND_OFFSET | (register & 7) << 3);
        self.bytes.push(index << 3 | address.base.low());
        self.constant(address.offset);
    }

    fn constant(&mut self, value: usize) {
        let value = i32::try_from(value).expect("a routine's offsets are small");
        self.bytes.extend(value.to_le_bytes());
    }
}
