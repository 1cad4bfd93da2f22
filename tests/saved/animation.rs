//! Each option of an animation gives the values that it gives in an ordinary body.

use crate::harness::{test, *};
use bevy_curve::EaseFunction;

#[saved]
async fn plays(co: SavedCo, form: u32) -> Result {
    co.insert(Health(1.0))?;
    co.branch(shows());
    match form {
        0 => co.animate(0.4, |it: &mut Health| &mut it.0).by(16.0).ease(EaseFunction::QuadraticIn).await?,
        1 => co.animate(0.2, |it: &mut Health| &mut it.0).from(3.0).to(7.0).delay(0.15).await?,
        2 => co.animate(0.1, |it: &mut Health| &mut it.0).to(5.0).repeat(2).yoyo().repeat_delay(0.2).await?,
        _ => {
            _ = co
                .timeout(
                    0.35,
                    co.animate(0.2, |it: &mut Health| &mut it.0).to(9.0).forever().yoyo().restore(),
                )
                .await
        }
    }
    say(format!("ends on {}", co.get::<Health>()?.0));
    Ok(())
}

#[saved]
async fn shows(co: SavedCo) -> Result {
    loop {
        co.next_frame().await;
        say(format!("{:.0}", co.get::<Health>()?.0));
    }
}

#[test]
fn an_offset_with_a_curve_starts_from_the_old_value() {
    assert_says(|| plays(0), 5, ["1 2", "2 5", "3 10", "4 ends on 17"]);
}

#[test]
fn a_delay_does_not_drift() {
    assert_says(|| plays(1), 5, ["1 3", "2 4", "3 6", "4 ends on 7"]);
}

#[test]
fn a_yoyo_rests_between_its_legs() {
    assert_says(|| plays(2), 5, ["1 5", "2 5", "3 5", "4 ends on 1"]);
}

#[test]
fn an_endless_one_restores_its_field_when_it_is_cut_short() {
    assert_says(|| plays(3), 5, ["1 5", "2 9", "3 5", "4 ends on 1"]);
}
