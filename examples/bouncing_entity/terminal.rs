//! The ball in a terminal, at two pixels to a character.

use crate::{Ball, TOP_HEIGHT, despawn_balls, spawn_ball};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;
use crossterm::{
    cursor,
    event::{self, Event, KeyCode, KeyModifiers},
    execute, queue,
    style::{Color, Print, ResetColor, SetForegroundColor},
    terminal::{self, Clear, ClearType},
};
use std::{
    io::{self, Write, stdout},
    time::Duration,
};

const RADIUS: f32 = 0.55;

pub fn run(mut app: App) -> Result {
    let _screen = Screen::enter()?;
    loop {
        app.update();
        draw(app.world_mut())?;
        if !event::poll(Duration::from_millis(16))? {
            continue;
        }
        let Event::Key(key) = event::read()? else { continue };
        match key.code {
            _ if !key.is_press() => {}
            KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(()),
            KeyCode::Char('d') => app.world_mut().run_system_cached(despawn_balls)?,
            KeyCode::Char('n') => app.world_mut().run_system_cached(spawn_ball)?,
            _ => {}
        }
    }
}

/// Restores the terminal when it is dropped, so also after an error or a panic.
struct Screen;

impl Screen {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self;
        execute!(stdout(), terminal::EnterAlternateScreen, cursor::Hide, terminal::DisableLineWrap)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = execute!(
            stdout(),
            ResetColor,
            terminal::EnableLineWrap,
            cursor::Show,
            terminal::LeaveAlternateScreen
        );
        _ = terminal::disable_raw_mode();
    }
}

fn draw(world: &mut World) -> io::Result<()> {
    let (columns, rows) = terminal::size()?;
    let ground = rows.saturating_sub(2);
    let metres_per_pixel = (TOP_HEIGHT + 2.0 * RADIUS) / f32::from(2 * ground.max(1));
    let balls: Vec<Ball> = world.query::<&Ball>().iter(world).copied().collect();
    let lane = f32::from(columns) / (balls.len() + 1) as f32;

    let mut out = Vec::new();
    for row in 0..ground {
        queue!(out, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
        for (index, ball) in balls.iter().enumerate() {
            queue!(out, SetForegroundColor(colour(ball.hue)))?;
            for column in 0..columns {
                let x = (f32::from(column) + 0.5 - lane * (index + 1) as f32) * metres_per_pixel;
                let covers =
                    |half: f32| covers(ball, x, (f32::from(2 * (ground - row)) - half) * metres_per_pixel);
                let cell = match (covers(0.5), covers(1.5)) {
                    (true, true) => '█',
                    (true, false) => '▀',
                    (false, true) => '▄',
                    (false, false) => continue,
                };
                queue!(out, cursor::MoveTo(column, row), Print(cell))?;
            }
        }
    }
    let running = world.coroutine_traces().len();
    let status = format!("{running} coroutines running    d: despawn    n: new ball    q: quit");
    queue!(out, ResetColor, cursor::MoveTo(0, ground), Print("▀".repeat(columns.into())))?;
    queue!(out, cursor::MoveTo(0, ground + 1), Clear(ClearType::CurrentLine), Print(status))?;
    stdout().write_all(&out)?;
    stdout().flush()
}

fn covers(ball: &Ball, x: f32, y: f32) -> bool {
    let (half_width, half_height) = (RADIUS * (1.0 + ball.squash), RADIUS * (1.0 - ball.squash));
    (x / half_width).hypot((y - ball.height - half_height) / half_height) <= 1.0
}

fn colour(hue: f32) -> Color {
    let [r, g, b] =
        [0.0, 120.0, 240.0].map(|peak: f32| (165.0 + 90.0 * (hue - peak).to_radians().cos()) as u8);
    Color::Rgb { r, g, b }
}
