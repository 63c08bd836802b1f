// Works until it is killed.
#[inline(never)]
fn leaf(mut x: u64, divisor: u64) -> u64 {
    for _ in 0..100_000 {
        x = (x / divisor) | 1 << 62; // @mix
    }
    x
}

#[inline(never)]
fn middle(mut x: u64) -> u64 {
    while x != 0 {
        x = leaf(x, x & 15 | 3);
    }
    x
}

fn main() {
    println!("ready");
    println!("{}", middle(std::process::id() as u64));
}
