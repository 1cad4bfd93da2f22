//! Ordinary Rust around the awaits. Generated bodies in `tests/saving` cover the combinations.

use crate::harness::{test, *};

#[test]
fn loops_of_every_kind_keep_their_place() {
    #[saved]
    async fn body(co: SavedCo) {
        'outer: for row in 1.. {
            for column in (1..=3).rev() {
                co.next_frame().await;
                match (row, column) {
                    (1, 2) => continue 'outer,
                    (2, 3) => continue,
                    (2, 1) => break 'outer,
                    _ => say(format!("{row} {column}")),
                }
            }
        }
        let mut words = vec!["b", "a"];
        while let Some(word) = words.pop() {
            for (letter, count) in [(word, 1)] {
                co.frames(count).await;
                say(letter);
            }
        }
        let found = loop {
            if co.call(late(1)).await == 1 {
                break "found";
            }
        };
        say(found);
    }
    assert_says(body, 9, ["1 1 3", "4 2 2", "6 a", "7 b", "8 found"]);
}

#[test]
fn a_shadowed_variable_comes_back_with_its_changes() {
    #[saved]
    async fn body(co: SavedCo) {
        let mut x = vec![1, 2, 3];
        if let Some(x) = x.pop() {
            co.next_frame().await;
            let x = x * 10;
            co.next_frame().await;
            say(x);
        }
        {
            let x = x.pop();
            co.next_frame().await;
            say(format!("{x:?}"));
        }
        say(format!("{x:?}"));
    }
    assert_says(body, 3, ["2 30", "3 Some(2)", "3 [1]"]);
}

#[test]
fn awaits_inside_expressions_keep_the_order_of_evaluation() {
    fn loud(number: u32) -> u32 {
        say(number);
        number
    }
    #[saved]
    async fn body(co: SavedCo) {
        let mut sum = loud(10) + co.call(late(1)).await * co.call(late(2)).await + loud(20);
        sum += co.call(late(1)).await;
        let mut list = Vec::new();
        list.push((sum, co.call(late(co.call(late(1)).await)).await));
        say(format!("{list:?}"));
        let lazy = sum == 0 && co.call(late(9)).await == 9 || co.call(late(1)).await == 1;
        let picked = if lazy { co.call(late(1)).await } else { return };
        let Some(kept) = picked.checked_sub(co.call(late(1)).await) else { return };
        say(kept);
    }
    assert_says(body, 9, ["0 10", "3 20", "6 [(33, 1)]", "9 0"]);
}

#[test]
fn what_is_not_needed_after_an_await_need_not_be_saveable() {
    struct Plain(u32);
    #[saved]
    async fn grow(co: SavedCo, mut text: String) -> Result<String> {
        co.next_frame().await;
        text.push('!');
        Ok(text)
    }
    #[saved]
    async fn body(co: SavedCo) -> Result {
        const LIMIT: u32 = 2;
        let mut text = String::from("hey");
        for round in 0..9 {
            let (plain, double) = (Plain(round), |number: u32| 2 * number);
            let borrowed = if round < LIMIT { &plain } else { break };
            for digit in "7".chars() {
                if digit == '0' {
                    continue;
                }
                say(format!("{} {}", double(borrowed.0), co.get::<Value>()?.0));
            }
            text = co.call(grow(text)).await?;
            co.with(|text: &mut Value| text.0 += 1.0)?;
        }
        say(text);
        Ok(())
    }
    assert_says(body, 2, ["0 0 0", "1 2 1", "2 hey!!"]);
}

#[test]
fn recursion_gives_values() {
    #[saved]
    async fn fibonacci(co: SavedCo, of: u32) -> u32 {
        if of < 2 {
            co.next_frame().await;
            return of;
        }
        co.call(fibonacci(of - 1)).await + co.call(fibonacci(of - 2)).await
    }
    #[saved]
    async fn body(co: SavedCo) -> ! {
        say(co.call(fibonacci(5)).await);
        co.despawn().await
    }
    assert_says(body, 9, ["8 5"]);
}

#[saved]
async fn dive(co: SavedCo, depth: u32) {
    match depth {
        0 => co.frames(2).await,
        _ => co.call(dive(depth - 1)).await,
    }
    if depth == 255 {
        say("back");
    }
}

#[test]
fn a_stack_of_256_bodies_is_saved_and_a_deeper_one_fails() {
    assert_says(|| dive(255), 2, ["2 back"]);
    owner(dive(256), &mut game_with::<dive>());
    assert_one(errors(), &["coroutine `dive`", "deeper than the 256"]);
}

#[native_test]
fn an_error_or_a_panic_names_the_body_and_its_stack() {
    #[saved]
    async fn inner(co: SavedCo, panics: bool) -> Result {
        co.next_frame().await;
        if panics {
            blow_up();
        }
        co.get::<Flag>().map(drop)
    }
    #[saved]
    async fn outer(co: SavedCo, panics: bool) -> Result {
        co.call(inner(panics)).await
    }
    for (panics, parts) in
        [(false, ["just back from inner", "language.rs:"]), (true, ["outer > inner", "boom"])]
    {
        let mut game = game_with::<outer>();
        let entity = owner(outer(panics), &mut game);
        let copy = from_ron(&to_ron(&game, entity));
        game.entity_mut(entity).insert(copy);
        game.step(1);
        assert_one(errors(), &parts);
        assert_eq!(to_ron(&game, entity), "[]");
    }
}

#[test]
fn a_borrowed_element_is_the_one_that_its_index_named_before_the_await() {
    #[derive(Clone, Copy, Debug, Reflect)]
    struct Score(u32);
    impl Score {
        fn add(&mut self, points: u32) {
            self.0 += points;
        }
    }
    #[saved]
    async fn body(co: SavedCo) {
        let (mut scores, mut turn) = ([Score(0); 2], 0);
        scores[turn % 2].add(co.call(late(1)).await);
        scores[turn].add({
            turn += 1;
            co.call(late(2)).await
        });
        Score::add(&mut scores[turn % 2], co.call(late(1)).await);
        say(format!("{scores:?}"));
    }
    assert_says(body, 4, ["4 [Score(3), Score(1)]"]);
}

#[test]
fn a_variable_can_get_its_value_after_an_await_and_keeps_its_type() {
    #[saved]
    async fn body(co: SavedCo, mut byte: u8) {
        let (first, second);
        first = co.call(late(1)).await;
        if first == 1 {
            co.next_frame().await;
            second = "one";
        } else {
            second = "other";
        }
        let mut list = vec![first];
        for _ in 0..2 {
            say(format!("{:?} {second} {byte}", list.into_iter().next()));
            co.next_frame().await;
            list = Vec::new();
            byte = 200;
            byte = !byte;
        }
    }
    assert_says(|| body(0), 3, ["2 Some(1) one 0", "3 None one 55"]);
}

#[test]
fn arms_that_are_configured_out_unused_bindings_and_early_exits_keep_their_meaning() {
    #[saved]
    async fn body(co: SavedCo, options: Vec<Option<u32>>) {
        if let Some(_first) = options.first() {
            co.next_frame().await;
        }
        for option in options {
            match option {
                #[cfg(any())]
                Some(1) => say("cheat"),
                _ => co.next_frame().await,
            }
            let pair = (if let Some(number) = option { number } else { continue }, co.call(late(1)).await);
            say(format!("{pair:?}"));
        }
    }
    assert_says(|| body(vec![None, Some(1)]), 4, ["4 (1, 1)"]);
}

#[test]
fn a_receiver_is_copied_before_an_awaited_argument_changes_it() {
    #[saved]
    async fn wound(_co: SavedCo) {
        let mut health = 10_u32;
        say(health.abs_diff({
            health -= late(3).await;
            health
        }));
    }
    assert_says(wound, 3, ["3 3"]);
}
